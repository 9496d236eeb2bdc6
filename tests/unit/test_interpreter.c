#include "software/interpreter.h"

#include <glib.h>

static void test_scripts(void)
{
    /* A command line with "|" between its words, and its script. */
    static const char *const cases[][2] = {{"python3|-u|-W|ignore|train.py|data.py", "train.py"},
                                           {"python3|-Im|torch.run|x.py", "-m torch.run"},
                                           {"python3|-c|x.py", NULL},
                                           {"python3|-|x.py", NULL},
                                           {"bash|-eo|pipefail|job|a.sh", "job"},
                                           {"sh|-ec|a.sh", NULL},
                                           {"julia|-O|3|x.jl", "x.jl"},
                                           {"julia|-O3|-g|1|x.jl", "x.jl"},
                                           {"julia|--threads|2|x.jl", "x.jl"},
                                           {"julia|--project=.|x.jl|y.jl", "x.jl"},
                                           {"julia|--threads|2|-e|1|x.jl", NULL},
                                           {"julia|--eval=1|secret", NULL},
                                           {"julia|--sysimage|secret", NULL},
                                           {"R|-q|-f|x.R", "x.R"},
                                           {"R|--no-echo|--file=x.R", "x.R"},
                                           {"R|--args|-f|secret", NULL},
                                           {"perl|-l|x.pl", "x.pl"},
                                           {"perl|-le|print|x.pl", NULL},
                                           {"perl|-i|-pe|s/a/b/|x.pl", NULL},
                                           {"perl|-w|-Ilib|tool", "tool"},
                                           {"node|--no-deprecation|x.js", "x.js"},
                                           {"octave-cli|--no-window-system|x.m", "x.m"},
                                           {"java|-Xmx1g|-jar|x.jar", "x.jar"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *words = g_strdup(cases[i][0]);
        size_t length = strlen(words);
        for (char *at = words + length; at > words; at--)
            *at = (char)(*at == '|' ? 0 : *at);
        g_autofree char *script =
            interpreter_find_script(interpreter_of(words), cursor_over(words, length + 1));
        g_test_message("%s", cases[i][0]);
        g_assert_cmpstr(script, ==, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/interpreter/scripts", test_scripts);
    return g_test_run();
}
