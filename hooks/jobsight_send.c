/* jobsight_send(LIBRARY, LINE), for jobsight_hook.m. Build it in this folder: mex jobsight_send.c -ldl */
#include <dlfcn.h>
#include <mex.h>

void mexFunction(int output_count, mxArray *outputs[], int input_count, const mxArray *inputs[])
{
    char library[4096], line[2048];
    (void)output_count;
    (void)outputs;
    if (input_count != 2 || mxGetString(inputs[0], library, sizeof library) != 0 ||
        mxGetString(inputs[1], line, sizeof line) != 0)
        return;
    void *hook = dlopen(library, RTLD_NOW);
    void (*send)(const char *) = hook ? (void (*)(const char *))dlsym(hook, "jobsight_hook_package") : NULL;
    if (send)
        send(line);
}
