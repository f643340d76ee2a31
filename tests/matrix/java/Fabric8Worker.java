import com.fasterxml.jackson.databind.ObjectMapper;
import io.fabric8.kubernetes.client.DefaultKubernetesClient;
import io.fabric8.kubernetes.client.Watch;
import io.fabric8.kubernetes.client.Watcher;
import java.lang.reflect.*;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;

/** The worker for fabric8. Its interfaces were renamed and moved in each major release, so it goes by reflection. */
public class Fabric8Worker extends Worker {
  private Object client;
  private Map<String, Object> operations;
  private Object lastRead;

  List<?> parse(String line) throws Exception {
    return new ObjectMapper().readValue(line, List.class);
  }

  void load(Path kubeconfig) throws Exception {
    System.setProperty("kubeconfig", kubeconfig.toString());
    connectByDefault();
  }

  public Object connectByDefault() throws Exception {
    client = new DefaultKubernetesClient();
    operations = Probe.resources(client);
    return true;
  }

  public Object version() throws Exception {
    return Probe.call(Probe.call(client, "getVersion"), "getMinor");
  }

  public Object verbs(Map<String, Object> resource) {
    return operations.containsKey(pathOf(resource)) ? List.of("read", "replace") : List.of();
  }

  public Object get(Map<String, Object> resource, String name) throws Exception {
    lastRead = send(send(operation(resource), "withName", name), "get");
    return lastRead == null ? List.of() : List.of(metadata(lastRead, "getName"));
  }

  public Object replace(Map<String, Object> resource, String name, String verb) throws Exception {
    Object named = send(operation(resource), "withName", name);
    // Without this, old releases scale a workload down and up again around the replace.
    if (!System.getProperty("java.class.path").matches(".*/kubernetes-client-[67].*")) {
      named = send(named, "cascading", false);
    }
    return List.of(metadata(send(named, "replace", lastRead), "getResourceVersion"));
  }

  public Object list(Map<String, Object> resource, String selector) throws Exception {
    return namesIn(send(selected(resource, selector), "list"));
  }

  /** This goes over WebSocket. */
  public Object watch(Map<String, Object> resource, String selector, Number count) throws Exception {
    BlockingQueue<Object> events = new LinkedBlockingQueue<>();
    InvocationHandler handler = (_, method, arguments) -> {
      if (method.getName().matches("eventReceived|onClose") && arguments != null && arguments[arguments.length - 1] != null) {
        events.add(arguments[arguments.length - 1]);
      }
      return method.getReturnType() == boolean.class ? false : null;
    };
    Object watcher = Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Watcher.class}, handler);
    List<String> names = new ArrayList<>();
    try (Watch watch = (Watch) send(selected(resource, selector), "watch", watcher)) {
      while (names.size() < count.intValue()) {
        // Old releases only log an event that they cannot parse.
        Object event = events.poll(10, TimeUnit.SECONDS);
        if (event == null) {
          throw new TimeoutException("no event came");
        } else if (event instanceof Exception failure) {
          throw failure;
        }
        names.add(metadata(event, "getName"));
      }
    }
    return names;
  }

  /** The selector has the form `key in (a,b)`. */
  private Object selected(Map<String, Object> resource, String selector) throws Exception {
    String[] parts = selector.split(" in \\(|\\)");
    return send(operation(resource), "withLabelIn", parts[0], parts[1].split(","));
  }

  private Object operation(Map<String, Object> resource) throws Exception {
    Object operation = operations.get(pathOf(resource));
    return resource.get("namespace") == null ? operation : send(operation, "inNamespace", resource.get("namespace"));
  }

  private static String pathOf(Map<String, Object> resource) {
    String apiVersion = (String) resource.get("api_version");
    return (apiVersion.contains("/") ? "/apis/" : "/api/") + apiVersion + "/" + resource.get("plural");
  }

  private static Object send(Object target, String name, Object... arguments) throws Exception {
    for (Method method : target.getClass().getMethods()) {
      if (method.getName().equals(name) && method.getParameterCount() == arguments.length) {
        try {
          method.setAccessible(true);
          return method.invoke(target, arguments);
        } catch (IllegalArgumentException _) {
          // The client's own exceptions come wrapped, so this one means only that the types do not fit.
        }
      }
    }
    throw new NoSuchMethodException(name);
  }
}
