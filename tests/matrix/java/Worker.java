import java.io.*;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;

/** Makes one call for each line on standard input: a JSON array that holds a method's name and its arguments. */
public abstract class Worker {
  abstract List<?> parse(String line) throws Exception;

  /** Make a client as a program would, from this kubeconfig. */
  abstract void load(Path kubeconfig) throws Exception;

  public Object connect(String url, String ca, String token) throws Exception {
    Path kubeconfig = Files.createTempFile("worker", ".json");
    try {
      Files.writeString(kubeconfig, Probe.json(Map.of(
          "apiVersion", "v1",
          "kind", "Config",
          "current-context", "lab",
          "contexts", List.of(Map.of("name", "lab", "context", Map.of("cluster", "lab", "user", "lab"))),
          "clusters", List.of(Map.of("name", "lab", "cluster", Map.of("server", url, "certificate-authority", ca))),
          "users", List.of(Map.of("name", "lab", "user", Map.of("token", token))))));
      load(kubeconfig);
    } finally {
      Files.delete(kubeconfig);
    }
    return true;
  }

  void main() throws Exception {
    var answers = System.out;
    // The clients log to both streams.
    System.setOut(new PrintStream(OutputStream.nullOutputStream()));
    System.setErr(System.out);
    for (String line = IO.readln(); line != null; line = IO.readln()) {
      List<?> job = parse(line);
      Method action = Arrays.stream(getClass().getMethods()).filter(each -> each.getName().equals(job.getFirst())).findAny().get();
      try {
        answers.println(Probe.json(Map.of("result", action.invoke(this, job.subList(1, job.size()).toArray()))));
      } catch (InvocationTargetException failure) {
        answers.println(Probe.json(Map.of("error", describe(failure))));
      }
    }
    System.exit(0);
  }

  String describe(Throwable failure) {
    while (failure.getCause() != null) {
      failure = failure.getCause();
    }
    String text = failure.getClass().getSimpleName() + ": " + failure.getMessage();
    return text.substring(0, Math.min(text.length(), 300));
  }

  static String metadata(Object object, String getter) throws Exception {
    return (String) Probe.call(Probe.call(object, "getMetadata"), getter);
  }

  static List<String> namesIn(Object list) throws Exception {
    List<String> names = new ArrayList<>();
    for (Object item : (List<?>) Probe.call(list, "getItems")) {
      names.add(metadata(item, "getName"));
    }
    return names;
  }
}
