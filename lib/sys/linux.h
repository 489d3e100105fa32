/* For the Linux files of this folder. */
#pragma once

#include "sys/posix.h"
