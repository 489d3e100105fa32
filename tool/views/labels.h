/* What the views call things, so that they all agree. */
#pragma once

#include "profile/profile.h"

/* What a frame's colour says: its enum frame_kind, or this. As in page/recording.js. */
enum {
    CATEGORY_INCOMPLETE = FRAME_KIND_COUNT,
    CATEGORY_COUNT
};

unsigned category_of(const Profile *profile, const struct frame *frame);
const char *category_name(unsigned category);

/* The command, or failing that a word. */
const char *profile_title(const Profile *profile);

/* The same, without the folders of absolute paths. */
char *short_title(const Profile *profile);

/* Such as "2991 samples of CPU time at 997 Hz over 3.0 s", or that there are none. */
char *profile_summary(const Profile *profile);

/* Such as "worker (1234)". */
char *thread_label(const struct thread *thread);

/* The last part of the module's path. */
const char *module_name(const Profile *profile, uint32_t module);

/* For a table: "-" for a marker; no version after ".so"; and " +" if it is in others too. */
char *function_home(const Profile *profile, const struct function *function);
