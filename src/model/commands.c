#include "model/commands.h"

#include "base/text.h"

bool is_session_command(const char *command)
{
    return words_contain(
               "bash sh dash zsh fish ksh csh tcsh sshd sshd-session tmux screen systemd (sd-pam) jobsight",
               command) ||
           g_str_has_prefix(command, "tmux: ");
}

const char *main_command(const GPtrArray *commands)
{
    for (guint i = 0; i < commands->len; i++)
        if (!is_session_command(commands->pdata[i]))
            return commands->pdata[i];
    return commands->len > 0 ? commands->pdata[0] : NULL;
}
