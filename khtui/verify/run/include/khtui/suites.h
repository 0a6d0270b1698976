/* SPDX-License-Identifier: MIT */
/* Comes before a trial in a project that is not a kernel. */
#include <kunit/test.h>
