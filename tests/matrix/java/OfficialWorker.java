import com.google.gson.Gson;
import com.google.gson.reflect.TypeToken;
import io.kubernetes.client.openapi.ApiClient;
import io.kubernetes.client.openapi.ApiException;
import io.kubernetes.client.util.Config;
import io.kubernetes.client.util.Watch;
import java.io.File;
import java.lang.reflect.*;
import java.nio.file.Path;
import java.util.*;
import java.util.jar.JarFile;
import okhttp3.Call;
import okhttp3.Request;

/**
 * The worker for io.kubernetes:client-java. Each release orders a call's optional parameters in its own way, so the
 * generated code builds the request without them, they are added to its URL, and the client sends it and parses it.
 */
public class OfficialWorker extends Worker {
  private final Map<String, String> apiClasses = new HashMap<>();
  private final Map<String, Map<String, Method>> methods = new HashMap<>();
  private ApiClient client;
  private Object lastRead;

  OfficialWorker() throws Exception {
    try (JarFile jar = new JarFile(new File(ApiClient.class.getProtectionDomain().getCodeSource().getLocation().toURI()))) {
      for (var entry : Collections.list(jar.entries())) {
        if (entry.getName().matches(".*/apis/\\w+Api\\.class")) {
          String name = entry.getName().replace(".class", "").replace('/', '.');
          apiClasses.put(name.replaceFirst(".*\\.", "").toLowerCase(), name);
        }
      }
    }
  }

  List<?> parse(String line) {
    return new Gson().fromJson(line, List.class);
  }

  void load(Path kubeconfig) throws Exception {
    client = Config.fromConfig(kubeconfig.toString());
  }

  String describe(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      if (cause instanceof ApiException refusal && refusal.getCode() > 0) {
        return refusal.getCode() + " " + refusal.getResponseBody();
      }
    }
    return super.describe(failure);
  }

  public Object connectByDefault() throws Exception {
    client = Config.defaultClient();
    return true;
  }

  public Object verbs(Map<String, Object> resource) throws Exception {
    List<String> verbs = new ArrayList<>(List.of("read", "replace"));
    if ((Boolean) resource.get("has_status")) {
      verbs.add("replace status");
    }
    Map<String, Method> known = methodsOf(apiOf(resource));
    verbs.removeIf(verb -> !known.containsKey(callName(resource, verb) + "call"));
    return verbs;
  }

  public Object get(Map<String, Object> resource, String name) throws Exception {
    lastRead = execute(apiOf(resource), callName(resource, "read"), texts(resource, name), null, Map.of());
    return List.of(metadata(lastRead, "getName"));
  }

  public Object label(String key, String value) throws Exception {
    Object metadata = Probe.call(lastRead, "getMetadata");
    metadata.getClass().getMethod("putLabelsItem", String.class, String.class).invoke(metadata, key, value);
    return true;
  }

  public Object replace(Map<String, Object> resource, String name, String verb) throws Exception {
    Object answer = execute(apiOf(resource), callName(resource, verb), texts(resource, name), lastRead, Map.of());
    return List.of(metadata(answer, "getResourceVersion"));
  }

  public Object list(Map<String, Object> resource, String selector) throws Exception {
    var query = Map.of("labelSelector", selector);
    return namesIn(execute(apiOf(resource), callName(resource, "list"), texts(resource), null, query));
  }

  public Object watch(Map<String, Object> resource, String selector, Number count) throws Exception {
    List<String> names = new ArrayList<>();
    try (Watch<Object> watch = openWatch(resource, Map.of("labelSelector", selector, "timeoutSeconds", "60"))) {
      while (names.size() < count.intValue() && watch.hasNext()) {
        names.add(metadata(watch.next().object, "getName"));
      }
    }
    return names;
  }

  /** Returns the types of the events, up to the end of the watch. */
  public Object events(Map<String, Object> resource, Map<String, String> query) throws Exception {
    List<String> types = new ArrayList<>();
    try (Watch<Object> watch = openWatch(resource, query)) {
      watch.forEach(event -> types.add(event.type));
    }
    return types;
  }

  /** Makes any call, such as CoreV1Api deleteNamespacedPod, and returns its answer as the client writes it. */
  public Object call(String api, String name, List<String> texts, String body) throws Exception {
    Object model = null;
    for (Class<?> type : methodsOf(api.toLowerCase()).get(name.toLowerCase() + "call").getParameterTypes()) {
      if (body != null && Probe.isModel(type)) {
        model = ((Gson) Probe.call(client.getJSON(), "getGson")).fromJson(body, type);
      }
    }
    Object answer = execute(api.toLowerCase(), name.toLowerCase(), texts, model, Map.of());
    return ((Gson) Probe.call(client.getJSON(), "getGson")).toJson(answer);
  }

  private Watch<Object> openWatch(Map<String, Object> resource, Map<String, String> query) throws Exception {
    Map<String, String> watching = new HashMap<>(query);
    watching.put("watch", "true");
    Call call = build(apiOf(resource), callName(resource, "list"), texts(resource), null, watching);
    Type model = answerType(apiOf(resource), callName(resource, "read"));
    return Watch.createWatch(client, call, TypeToken.getParameterized(Watch.Response.class, model).getType());
  }

  private Object execute(String api, String name, List<String> texts, Object body, Map<String, String> query) throws Exception {
    return client.execute(build(api, name, texts, body, query), answerType(api, name)).getData();
  }

  private Call build(String api, String name, List<String> texts, Object body, Map<String, String> query) throws Exception {
    Method builder = methodsOf(api).get(name + "call");
    Object[] arguments = Arrays.copyOf(texts.toArray(), builder.getParameterCount());
    if (body != null) {
      arguments[Arrays.asList(builder.getParameterTypes()).indexOf(body.getClass())] = body;
    }
    builder.setAccessible(true);
    Object calls = builder.getDeclaringClass().getConstructor(ApiClient.class).newInstance(client);
    Request request = ((Call) builder.invoke(calls, arguments)).request();
    var url = request.url().newBuilder();
    query.forEach(url::addQueryParameter);
    return client.getHttpClient().newCall(request.newBuilder().url(url.build()).build());
  }

  private Type answerType(String api, String name) throws Exception {
    Type response = methodsOf(api).get(name + "withhttpinfo").getGenericReturnType();
    return ((ParameterizedType) response).getActualTypeArguments()[0];
  }

  private Map<String, Method> methodsOf(String api) throws Exception {
    if (!methods.containsKey(api)) {
      methods.put(api, new HashMap<>());
      if (apiClasses.containsKey(api)) {
        for (Method method : Class.forName(apiClasses.get(api)).getDeclaredMethods()) {
          methods.get(api).put(method.getName().toLowerCase(), method);
        }
      }
    }
    return methods.get(api);
  }

  private static String apiOf(Map<String, Object> resource) {
    String apiVersion = (String) resource.get("api_version");
    return (apiVersion.contains("/") ? "" : "core") + apiVersion.replace(".k8s.io", "").replaceAll("[./]", "") + "api";
  }

  private static String callName(Map<String, Object> resource, String verb) {
    String[] words = (verb + " ").split(" ", 2);
    String scope = resource.get("namespace") == null ? "" : "namespaced";
    return words[0] + scope + ((String) resource.get("kind")).toLowerCase() + words[1].trim();
  }

  private static List<String> texts(Map<String, Object> resource, String... name) {
    List<String> texts = new ArrayList<>(List.of(name));
    if (resource.get("namespace") != null) {
      texts.add((String) resource.get("namespace"));
    }
    return texts;
  }
}
