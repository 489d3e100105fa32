/* /dev/dtracehelper, through which a process gives DOF images to the kernel and takes them back. */
#pragma once

/* Returns a descriptor, for usp_sys_close(). */
int usp_dof_helper_open(void);

/*
 * Returns the image's generation, or a negative errno. The kernel may keep only the address until
 * dtrace runs, so the image must stay as it is, and success does not show that it is valid.
 */
int usp_dof_helper_add(int helper, const void *image, const char *module);

void usp_dof_helper_remove(int helper, int generation);
