#include "runtimes/terms.h"

#define JAVA "^\\[java\\]$"
#define JVM "/libjvm\\.so$"

/* A class does not say which archive it came from, so dependencies are known by their makers. */
static const struct code_pattern origins[] = {
    {ORIGIN_DEPENDENCY, JAVA,
     .name =
         "^(com\\.sun\\.tools|jdk\\.(javadoc|jshell|tools)|android|akka|ch\\.qos|clojure|groovy|"
         "jakarta|junit|okhttp3|okio|reactor|com\\.(amazonaws|fasterxml|google|mysql|zaxxer)|"
         "io\\.(grpc|micrometer|micronaut|netty|quarkus|undertow|vertx)|software\\.amazon|"
         "net\\.bytebuddy|org\\.(antlr|apache|codehaus|eclipse|elasticsearch|gradle|h2|"
         "hibernate|jboss|jetbrains|jruby|junit|mockito|objectweb|openjdk|slf4j|"
         "springframework|testng|yaml))\\."},
    {ORIGIN_STANDARD, JAVA, .name = "^(javax?|jdk|sun|com\\.sun|kotlinx?|scala)\\."},
    {ORIGIN_RUNTIME, JAVA, "^$", "\\$\\$Lambda|^[^.]*$"},
    {ORIGIN_RUNTIME, JVM "|/bin/java\\w*$|/lib/(\\w+/)*lib(java|jimage|jli|verify)\\.so$"},
    {ORIGIN_STANDARD, "/lib/(amd64/)?lib(nio|net|zip|awt|management)\\.so$"},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, JVM,
     .name = "^((Concurrent\\w*|Worker|GCTask)Thread|GangWorker|Z(Driver|Director)\\w*)::run|"
             "^VM_(G1|CGC|CMS|Gen|Serial|Parallel|GC_|Collect|Z|X|Shenandoah)\\w*::doit$"},
    {ROLE_COMPILE, JVM, .name = "^(CompileBroker::compiler_thread_loop|Deoptimization::)"},
    {ROLE_DISPATCH, JVM, .name = "^(LinkResolver::resolve|SharedRuntime::(resolve|handle_wrong))"},
    {ROLE_CALLS, JAVA, .name = "^([iv]table |I2C/C2I)"},
    {0},
};

static const struct code_pattern waits[] = {
    {WAIT_SLEEP, JAVA, .name = "^java\\.lang\\.Thread\\.sleep"},
    {WAIT_CHILD, JAVA, .name = "^java\\.lang\\.(UNIX)?Process(Impl)?\\.waitFor"},
    {WAIT_NETWORK, JAVA,
     .name = "^(sun\\.nio\\.ch\\.NioSocketImpl\\.park|jdk\\.internal[.]net\\.http\\.\\w+\\.send)$"},
    {WAIT_GC, JVM, .name = "^JVM_GC$|::(mem_allocate_work|do_collection_pause)$"},
    {TERM_IDLE, JAVA,
     .name = "^java\\.(util\\.concurrent\\.(ThreadPoolExecutor\\.getTask|ForkJoinPool\\.awaitWork)|"
             "lang\\.ref\\.(Reference\\.waitForReferencePendingList|ReferenceQueue\\.remove))$"},
    {TERM_IDLE, "/libjli\\.so$", .name = "^JLI_Launch$"},
    {0},
};

const struct terms hotspot_terms = {origins, roles, .waits = waits};
