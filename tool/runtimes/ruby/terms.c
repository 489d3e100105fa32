#include "runtimes/terms.h"

#include <glib.h>

#define INTERPRETER "/(lib)?ruby[-0-9.]*(\\.so[0-9.]*)?$"
#define GEMS "/gems/|/(site|vendor)_ruby/"
#define LIBRARY                                                                          \
    "/lib(64)?/([^/]+-linux-[^/]+/)?ruby/(gems/)?[0-9]|^/usr/(lib64|share)/ruby(gems)?/" \
    "|<internal:"

/* The scripts that RubyGems installs go with their gem. */
static const struct code_pattern origins[] = {
    {ORIGIN_DEPENDENCY, "(" GEMS ").*(\\.(rb|so)|/(exe|bin|libexec)/[^/.]+)$"},
    {ORIGIN_DEPENDENCY, "/bin/(bundler?|erb|gem|irb|rake|rdoc|ri)[0-9.]*$"},
    {ORIGIN_DEPENDENCY, "^\\(eval\\)$"}, /* anybody's, so its time goes to whoever called it */
    {ORIGIN_STANDARD, LIBRARY},
    {ORIGIN_RUNTIME, INTERPRETER},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, INTERPRETER,
     .name =
         "^(garbage_collect(_with_gvl)?|gc_(start|rest|continue|marks\\w*|sweep\\w*|compact\\w*))"
         "(\\.|$)"},
    {ROLE_COMPILE, INTERPRETER,
     .name = "^(rb_[yz]jit_(compile_iseq|iseq_gen_entry_point)|[yz]jit::|branch_stub_hit|"
             "gen_entry_point|rb_iseq_compile_node|pm_iseq_compile_node|pm_parse(_\\w+)?$|"
             "rb_parser_compile_\\w+|ruby_yyparse)"},
    {ROLE_DISPATCH, INTERPRETER,
     .name = "^(rb_vm_search_method_slowpath|vm_search_method_slowpath0|vm_search_super_method|"
             "rb_callable_method_entry|callable_method_entry_or_negative)(\\.|$)"},
    {0},
};

static const struct code_pattern waits[] = {
    {WAIT_SLEEP, INTERPRETER, .name = "^Kernel[#.]sleep$"},
    {WAIT_CHILD, INTERPRETER, .name = "^(Process(::Status)?\\.wait\\w*|Kernel[#.](system|`))$"},
    {WAIT_LOCK, INTERPRETER,
     .name = "^Thread(#(join|value)|::(Mutex#lock|ConditionVariable#wait|(Sized)?Queue#\\w+))$"},
    {WAIT_LOCK, "<internal:thread_sync>$", .name = "Queue#|#wait$"},
    {WAIT_NETWORK | TERM_UNLESS_LOCK, "/ruby/.*/(socket\\.(rb|so)|net/protocol\\.rb)$"},
    {TERM_IDLE, INTERPRETER, .name = "^timer_thread_func$"},
    {0},
};

/* Marking and freeing, which are most of a collection. */
static const struct landmark landmarks[] = {
    {INTERPRETER, "try to mark T_NONE object", GC_LANDMARK},
    {INTERPRETER, "rb_gc_mark(): unknown data type 0x%x(%p) %s", GC_LANDMARK},
    {INTERPRETER, "gc_sweep(): unknown data type 0x%x(%p) 0x%lx", GC_LANDMARK},
    {0},
};

const struct terms ruby_terms = {origins, roles, landmarks, .waits = waits};
