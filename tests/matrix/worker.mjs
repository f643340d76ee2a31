// The matrix's worker for a release of the Node client. It makes one call for each line on standard input.
// It is run as an argument of `node -e`, in a folder where that release is installed.

import { createInterface } from "node:readline";
import * as k8s from "@kubernetes/client-node";

const named = (owner, name) => Object.getOwnPropertyNames(owner).find((each) => each.toLowerCase() === name);
let config, lastRead;

// Finds, say, RbacAuthorizationV1Api.replaceNamespacedRole.
function method(resource, verb) {
  const [version, group = "core"] = resource.api_version.split("/").reverse();
  const Api = k8s[named(k8s, `${group.replace(/\.k8s\.io$/, "").replaceAll(".", "")}${version}api`)];
  const [action, part = ""] = verb.split(" ");
  const scope = resource.namespace ? "namespaced" : "";
  const name = Api && named(Api.prototype, `${action}${scope}${resource.kind.toLowerCase()}${part}`);
  return name && [Api, name];
}

async function call(resource, verb, given) {
  const [Api, name] = method(resource, verb);
  const api = config.makeApiClient(Api);
  const values = { namespace: resource.namespace, ...given };
  const parameters = api[name].toString().match(/\((.*?)\)/)[1].split(", ");
  // From 1.0 on there is one argument with named parts, and the answer is the body itself.
  if (parameters[0].startsWith("param")) return api[name](values);
  // Some builds rename a parameter, as in name_1.
  return (await api[name](...parameters.map((each) => values[each.replace(/_1$/, "")]))).body;
}

const actions = {
  connect(server, caFile, token) {
    config = new k8s.KubeConfig();
    config.loadFromClusterAndUser({ name: "matrix", server, caFile }, { name: "matrix", token });
    return null;
  },
  verbs(resource) {
    const served = ["read", "replace", ...(resource.has_status ? ["replace status"] : [])];
    return served.filter((verb) => method(resource, verb));
  },
  async get(resource, name) {
    lastRead = await call(resource, "read", { name });
    return [lastRead.metadata.name];
  },
  async replace(resource, name, verb) {
    return [(await call(resource, verb, { name, body: lastRead })).metadata.resourceVersion];
  },
  async list(resource, labelSelector) {
    return (await call(resource, "list", { labelSelector })).items.map((item) => item.metadata.name);
  },
  async watch({ api_version, namespace, plural }, labelSelector, count) {
    const root = api_version.includes("/") ? "apis" : "api";
    const path = `/${root}/${api_version}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
    const names = [];
    let started;
    await new Promise((resolve, reject) => {
      const take = (type, object) => names.push(object?.metadata?.name) === count && resolve();
      const end = (error) => reject(error ?? new Error("the watch ended"));
      // Only 0.13 takes a callback of its own for errors.
      started = new k8s.Watch(config).watch(path, { labelSelector }, take, end, end);
      // 0.10 returns the request itself, and later releases a promise of it.
      Promise.resolve(started).catch(reject);
    });
    (await started).abort();
    return names;
  },
};

function describe(error) {
  const status = error.statusCode ?? error.response?.statusCode ?? error.code;
  const body = error.body ?? error.response?.body;
  return status && body ? `${status} ${body.message ?? body}` : String(error.message ?? JSON.stringify(error));
}

for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...values] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await actions[action](...values) }));
  } catch (error) {
    console.log(JSON.stringify({ error: describe(error).slice(0, 500) }));
  }
}
