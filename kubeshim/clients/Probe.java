import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.lang.annotation.Annotation;
import java.lang.reflect.*;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URL;
import java.util.*;
import java.util.function.Predicate;
import java.util.jar.JarFile;
import java.util.stream.Collectors;

/**
 * Prints, as JSON, what the Kubernetes client on the class path accepts: the official one, or fabric8.
 *
 * <p>Constraints are found by handing documents to the client's own deserialiser. Everything goes through reflection,
 * so that one source file serves every release.
 */
public class Probe {
  static final String OFFICIAL = "io.kubernetes.client.openapi.";
  static final String FABRIC8 = "io.fabric8.kubernetes.";
  static final String UNKNOWN = "unknownToEveryRelease";
  static final Object NULL = new StringBuilder("null");
  static final String TIME = "2020-01-01T00:00:00Z";

  /** One library's way to parse a document and write it again. */
  static class Codec {
    final Object mapper;
    final Method parse;
    final Method write;

    Codec(Object mapper, String parse, String write) throws ReflectiveOperationException {
      this.mapper = mapper;
      this.parse = mapper.getClass().getMethod(parse, String.class, Class.class);
      this.write = mapper.getClass().getMethod(write, Object.class);
    }

    Object parse(String json, Class<?> model) throws ReflectiveOperationException {
      return parse.invoke(mapper, json, model);
    }

    String write(Object object) throws ReflectiveOperationException {
      return (String) write.invoke(mapper, object);
    }

    String roundTrip(String json, Class<?> model) throws ReflectiveOperationException {
      return write(parse(json, model));
    }
  }

  static Codec codec;
  static String userAgent;
  static final Map<String, Object> report = new TreeMap<>();
  static final List<String> traits = new ArrayList<>();
  static final List<List<String>> operations = new ArrayList<>();
  static final Map<String, Map<String, Object>> models = new TreeMap<>();
  static final Map<Class<?>, Map<String, Object>> smallest = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    if (Probe.class.getClassLoader().getResource(OFFICIAL.replace('.', '/') + "ApiClient.class") != null) {
      readOfficial();
    } else if (Probe.class.getClassLoader().getResource(FABRIC8.replace('.', '/') + "client/Config.class") != null) {
      readFabric8();
    } else {
      System.err.println("it has neither io.kubernetes:client-java nor io.fabric8:kubernetes-client");
      System.exit(1);
    }
    operations.sort(Comparator.comparing(Object::toString));
    report.put("operations", operations);
    report.put("models", models);
    report.put("traits", traits);
    report.put("userAgent", userAgent);
    System.out.println("\n" + json(report));
    // fabric8 leaves threads running.
    System.exit(0);
  }

  static void readOfficial() throws Exception {
    Class<?> clientClass = Class.forName(OFFICIAL + "ApiClient");
    Object client = clientClass.getConstructor().newInstance();
    // Requests are built for this address, and never sent.
    clientClass.getMethod("setBasePath", String.class).invoke(client, "http://127.0.0.1");
    codec = new Codec(call(call(client, "getJSON"), "getGson"), "fromJson", "toJson");

    File jar = new File(clientClass.getProtectionDomain().getCodeSource().getLocation().toURI());
    try (JarFile entries = new JarFile(jar)) {
      for (var entry : Collections.list(entries.entries())) {
        String name = entry.getName().replace('/', '.');
        if (name.startsWith(OFFICIAL + "apis.") && name.endsWith("Api.class") && !name.contains("CustomObjects")) {
          readCalls(Class.forName(name.replace(".class", "")).getConstructor(clientClass).newInstance(client));
        }
      }
    }
    Properties maven = new Properties();
    var properties = clientClass.getResourceAsStream("/META-INF/maven/io.kubernetes/client-java-api/pom.properties");
    if (properties != null) {
      maven.load(properties);
    }
    report.put("package", "client-java");
    report.put("version", maven.getProperty("version", userAgent.replaceFirst(".*/", "")));
    Class<?> metadata = Class.forName(OFFICIAL + "models.V1ObjectMeta");
    if (!codec.roundTrip(json(Map.of("creationTimestamp", TIME)), metadata).contains(TIME)) {
      traits.add("respells-times");
    }
    Map<String, Object> deleted = Map.of("metadata", Map.of("name", "x"), "spec", Map.of(), "status", Map.of());
    if (!accepts(Class.forName(OFFICIAL + "models.V1Status"), deleted)) {
      traits.add("rejects-deleted-objects");
    }
  }

  /** Each call has one method that builds its request without sending it, and another that names its answer's type. */
  static void readCalls(Object api) throws Exception {
    Map<String, Method> methods = new HashMap<>();
    for (Method method : api.getClass().getDeclaredMethods()) {
      methods.put(method.getName(), method);
    }
    for (String name : new TreeSet<>(methods.keySet())) {
      Method build = methods.get(name.replace("WithHttpInfo", "Call"));
      if (!name.endsWith("WithHttpInfo") || build == null) {
        continue;
      }
      Type answer = ((ParameterizedType) methods.get(name).getGenericReturnType()).getActualTypeArguments()[0];
      if (isModel(answer)) {
        build.setAccessible(true);
        Object[] texts = Arrays.stream(build.getParameterTypes()).map(Probe::placeholder).toArray();
        Object request = call(build.invoke(api, texts), "request");
        userAgent = (String) request.getClass().getMethod("header", String.class).invoke(request, "User-Agent");
        String path = (String) call(call(request, "url"), "encodedPath");
        operations.add(List.of((String) call(request, "method"), path, notation(answer)));
      }
    }
  }

  static Object placeholder(Class<?> type) {
    return type == String.class ? "x" : null;
  }

  /** fabric8 builds a request only as it sends it, so it is given a server of the probe's own, on loopback. */
  static void readFabric8() throws Exception {
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    Map<String, Object> version = new TreeMap<>(Map.of("buildDate", TIME, "major", "1", "minor", "34"));
    server.createContext("/", exchange -> {
      userAgent = exchange.getRequestHeaders().getFirst("User-Agent");
      byte[] body = json(version).getBytes();
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
    server.start();
    System.setProperty("kubernetes.master", "http://127.0.0.1:" + server.getAddress().getPort());
    System.setProperty("kubernetes.auth.tryKubeConfig", "false");
    System.setProperty("kubernetes.auth.tryServiceAccount", "false");
    System.setProperty("no.proxy", "127.0.0.1");
    Object client = Class.forName(FABRIC8 + "client.DefaultKubernetesClient").getConstructor().newInstance();
    Object mapper = Class.forName(FABRIC8 + "client.utils.Serialization").getMethod("jsonMapper").invoke(null);
    codec = new Codec(mapper, "readValue", "writeValueAsString");

    Class<?> versionInfo = call(client, "getVersion").getClass();
    version.put(UNKNOWN, "");
    try {
      call(client, "getVersion");
    } catch (InvocationTargetException rejected) {
      Map<String, Object> fields = new TreeMap<>();
      for (Field field : versionInfo.getDeclaredFields()) {
        if (!Modifier.isStatic(field.getModifiers())) {
          fields.put(field.getName(), "string");
        }
      }
      models.put("VersionInfo", new TreeMap<>(Map.of("fields", fields, "unknownFields", "rejected")));
      operations.add(List.of("GET", "/version", "VersionInfo"));
    }
    for (var resource : resources(client).entrySet()) {
      operations.add(List.of("GET", resource.getKey() + "/x", notation((Class<?>) call(resource.getValue(), "getType"))));
    }
    report.put("package", "fabric8");
    report.put("version", Class.forName(FABRIC8 + "client.Version").getMethod("clientVersion").invoke(null));
  }

  /** Returns fabric8's operations, such as client.apps().deployments(), by the path of their collection. */
  static Map<String, Object> resources(Object client) throws Exception {
    Map<String, Object> found = new TreeMap<>();
    Set<Class<?>> seen = new HashSet<>();
    Deque<Object> groups = new ArrayDeque<>(List.of(client));
    while (!groups.isEmpty()) {
      Object group = groups.remove();
      Method[] methods = group.getClass().getMethods();
      Arrays.sort(methods, Comparator.comparing(Method::toString));
      for (Method method : methods) {
        String type = method.getReturnType().getSimpleName();
        try {
          if (method.getParameterCount() == 0 && type.endsWith("DSL") && seen.add(method.getReturnType())) {
            groups.add(method.invoke(group));
          } else if (method.getParameterCount() == 0 && type.matches("(Mixed|NonNamespace)Operation")) {
            Object operation = method.invoke(group);
            String path = ((URL) call(operation, "getNamespacedUrl")).getPath();
            found.put(path.replaceFirst("/namespaces/[^/]+/", "/").replaceFirst("/$", ""), operation);
          }
        } catch (InvocationTargetException | NoSuchMethodException unusable) {
          // A script could not use this entry of the DSL either.
        }
      }
    }
    return found;
  }

  static boolean isModel(Type type) {
    return type instanceof Class
        && ((Class<?>) type).getName().matches("io\\.(kubernetes\\.client\\.openapi\\.models|fabric8\\..*\\.model)\\..*")
        && !((Class<?>) type).isEnum()
        && !((Class<?>) type).getSimpleName().matches("IntOrString|Quantity|MicroTime|Duration|JSONSchemaPropsOr.*")
        && !((Class<?>) type).isInterface();
  }

  /** Returns the type in the notation of a profile, and describes the model that it names. */
  static String notation(Type type) throws Exception {
    if (type instanceof ParameterizedType) {
      Type[] inner = ((ParameterizedType) type).getActualTypeArguments();
      return (inner.length == 1 ? "[]" : "{}") + notation(inner[inner.length - 1]);
    }
    if (!(type instanceof Class)) {
      return "any";
    }
    Class<?> plain = (Class<?>) type;
    if (plain.getSimpleName().startsWith("JSONSchemaPropsOr")) {
      // The other forms, a boolean or a list of names, hold nothing that fabric8 could reject.
      return notation(plain.getDeclaredField("schema").getType());
    }
    if (isModel(plain)) {
      describe(plain);
      return nameOf(plain);
    }
    if (plain == String.class || plain.isEnum()) {
      return "string";
    }
    return Map.of("byte[]", "bytes", "Integer", "integer", "Long", "integer", "Double", "number", "Boolean", "boolean",
            "DateTime", "time", "OffsetDateTime", "time")
        .getOrDefault(plain.getSimpleName(), "any");
  }

  static String nameOf(Class<?> model) {
    return model.getName().replaceFirst(".*\\.models?\\.", "");
  }

  static void describe(Class<?> model) throws Exception {
    if (smallest.containsKey(model)) {
      return;
    }
    // A model that holds itself does so in an optional field, so there it can be left out.
    smallest.put(model, null);
    Map<String, Type> types = fieldsOf(model);
    Map<String, Object> fields = new TreeMap<>();
    Map<String, Object> full = new TreeMap<>();
    for (var field : types.entrySet()) {
      fields.put(field.getKey(), notation(field.getValue()));
      full.put(field.getKey(), sample(field.getValue()));
    }
    full.values().removeIf(Objects::isNull);
    Map<String, Object> least = new TreeMap<>();
    if (!accepts(model, least)) {
      codec.roundTrip(json(full), model);
      for (String name : full.keySet()) {
        if (!accepts(model, with(full, name, null))) {
          least.put(name, full.get(name));
        }
      }
    }
    smallest.put(model, least);

    Map<String, Object> description = new TreeMap<>(Map.of("fields", fields));
    models.put(nameOf(model), description);
    // The server sends null for a time that it lacks, and that is enough for these clients.
    List<String> required = new ArrayList<>(least.keySet());
    required.removeIf(name -> fields.get(name).equals("time") && accepts(model, with(least, name, NULL)));
    if (!required.isEmpty()) {
      description.put("required", required);
    }
    if (!accepts(model, with(least, UNKNOWN, "x")) || builderDrops(model, with(least, UNKNOWN, "x"))) {
      description.put("unknownFields", "rejected");
    } else if (codec.roundTrip(json(with(least, UNKNOWN, "x")), model).contains(UNKNOWN)) {
      description.put("unknownFields", "kept");
    }
    Map<String, Object> allowed = new TreeMap<>();
    for (var field : types.entrySet()) {
      boolean isList = fields.get(field.getKey()).toString().startsWith("[]");
      Type entry = isList ? ((ParameterizedType) field.getValue()).getActualTypeArguments()[0] : field.getValue();
      Predicate<Object> takes = value -> accepts(model, with(least, field.getKey(), isList ? List.of(value) : value));
      if (entry instanceof Class && ((Class<?>) entry).isEnum() && !takes.test(UNKNOWN)) {
        var values = Arrays.stream(((Class<?>) entry).getEnumConstants()).map(Object::toString);
        allowed.put(field.getKey(), values.sorted().collect(Collectors.toList()));
      }
      // A parent may check what its child, parsed by itself, would let pass.
      Map<String, Object> child = smallest.get(entry);
      if (child != null && !takes.test(with(child, UNKNOWN, "x")) && takes.test(child)) {
        models.get(nameOf((Class<?>) entry)).put("unknownFields", "rejected");
      }
    }
    if (!allowed.isEmpty()) {
      description.put("allowed", allowed);
    }
  }

  /**
   * Old fabric8 reads an unknown field, and then loses it in the builder through which it copies every edit. Its patch
   * then names the field for removal. So such a field must be hidden, just as if it were rejected.
   */
  static boolean builderDrops(Class<?> model, Map<String, Object> document) throws Exception {
    if (!model.getName().startsWith(FABRIC8)) {
      return false;
    }
    try {
      Constructor<?> builder = Class.forName(model.getName() + "Builder").getConstructor(model);
      return !codec.write(call(builder.newInstance(codec.parse(json(document), model)), "build")).contains(UNKNOWN);
    } catch (ClassNotFoundException | NoSuchMethodException noBuilder) {
      return false;
    }
  }

  static Map<String, Type> fieldsOf(Class<?> model) throws Exception {
    Map<String, Type> types = new TreeMap<>();
    for (Field field : model.getDeclaredFields()) {
      for (Annotation annotation : field.getAnnotations()) {
        if (annotation.annotationType().getSimpleName().matches("SerializedName|JsonProperty")) {
          types.put((String) annotation.annotationType().getMethod("value").invoke(annotation), field.getGenericType());
        }
      }
    }
    return types;
  }

  static Object sample(Type type) throws Exception {
    if (isModel(type)) {
      return smallest.get(type);
    }
    if (type instanceof Class && ((Class<?>) type).isEnum()) {
      return ((Class<?>) type).getEnumConstants()[0].toString();
    }
    String notation = notation(type);
    if (notation.startsWith("[]")) {
      return List.of();
    }
    if (notation.startsWith("{}")) {
      return Map.of();
    }
    // The text is valid as a quantity and as base64.
    return Map.<String, Object>of("integer", 1, "number", 1, "boolean", true, "time", TIME).getOrDefault(notation, "1000");
  }

  /** Returns a copy with the field set, or for null without it. */
  static Map<String, Object> with(Map<String, Object> document, String name, Object value) {
    Map<String, Object> copy = new TreeMap<>(document);
    copy.compute(name, (key, before) -> value);
    return copy;
  }

  static boolean accepts(Class<?> model, Map<String, Object> document) {
    try {
      codec.roundTrip(json(document), model);
      return true;
    } catch (ReflectiveOperationException rejected) {
      return false;
    }
  }

  static Object call(Object target, String name) throws Exception {
    Method method = target.getClass().getMethod(name);
    method.setAccessible(true);
    return method.invoke(target);
  }

  static String json(Object value) {
    if (value instanceof Map) {
      var members = ((Map<?, ?>) value).entrySet().stream().map(each -> json(each.getKey()) + ":" + json(each.getValue()));
      return members.collect(Collectors.joining(",", "{", "}"));
    }
    if (value instanceof Collection) {
      return ((Collection<?>) value).stream().map(Probe::json).collect(Collectors.joining(",", "[", "]"));
    }
    if (value instanceof String) {
      return '"' + ((String) value).replace("\\", "\\\\").replace("\"", "\\\"").replaceAll("\\p{Cntrl}", " ") + '"';
    }
    return String.valueOf(value);
  }
}
