/* Virtual threads, which unless they are mounted have all their frames in the heap. */
#pragma once

#include "code/task_list.h"
#include "runtimes/hotspot/hotspot.h"

void hotspot_list_virtual_threads(struct hotspot *jvm, struct task_list *list);
