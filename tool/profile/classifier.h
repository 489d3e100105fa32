/* Applies the runtimes' terms, and those of native code, to a function. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/frame.h"
#include "runtimes/terms.h"

typedef struct classifier Classifier;

/* Each is for one thread. */
Classifier *classifier_new(void);
void classifier_free(Classifier *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Classifier, classifier_free)

/* `file` may be NULL. */
enum origin classifier_origin(Classifier *self, const char *module, const char *file,
                              const char *name);
enum role classifier_role(Classifier *self, const char *module, const char *name);

/* As enum wait_term describes, or 0. */
unsigned classifier_wait(Classifier *self, const char *module, const char *file, const char *name);

/* Finds what a stack is doing from its frames, which are added innermost first. */
struct role_search {
    enum role role : 8;
    bool is_past_leaf, is_past_program, has_kernel_frames;
};

void role_search_add(struct role_search *search, enum role role, enum frame_kind kind,
                     bool is_inlined);

enum activity activity_of(struct role_search found, bool in_kernel, bool is_waiting);
