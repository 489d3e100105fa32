#include "output/push/libcurl.h"

#include <dlfcn.h>
#include <errno.h>

#include "base/error.h"
#include "base/standalone.h"

struct libcurl curl;

bool libcurl_load(GError **error)
{
    if (IS_STANDALONE)
        return FAIL(error, ENOTSUP,
                    "--push needs libcurl, which unspool as a single file lacks; install its "
                    "package, or keep files with --every");
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
#define FIND(name) &&(curl.name = dlsym(library, "curl_" #name))
    return (library LIBCURL_FUNCTIONS(FIND)) ||
           FAIL(error, ENOENT, "--push needs libcurl 7.68 or later (%s); install libcurl4",
                dlerror());
}
