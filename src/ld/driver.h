/* Who has called the linker. */
#pragma once

/* Such as "gfortran" or "mpicc(gcc)", or NULL if no compiler did. The caller frees these. */
char *driver_name(void);
/* As the agent would name this process's user. */
char *user_name_of_self(void);
