/* Whether mail can go out from this machine. */
#include "actions/doctor/checkup.h"
#include "base/site_paths.h"
#include "net/delivery.h"

#include <unistd.h>

#define TOPIC "Mail"

static void check_sendmail(struct checkup *checkup, const char *program)
{
    if (access(program, X_OK) != 0)
        checkup_flag(checkup, VERDICT_FAULT, TOPIC, MEND("Set smtp in [mail], or install a mail program."),
                     "%s cannot be run, so no mail goes out from this machine", program);
    else if (access(SERVER_STORE, F_OK) == 0)
        checkup_flag(checkup, VERDICT_NOTE, TOPIC, MEND("Set smtp = localhost:25 in [mail]."),
                     "%s is unlikely to work in the server's sandbox", program);
}

static void check_smtp(struct checkup *checkup, const struct settings *settings)
{
    g_autoptr(GError) error = NULL;
    if (smtp_answers(settings, &error))
        checkup_pass(checkup, TOPIC, "The mail server answers");
    else
        checkup_flag(checkup, VERDICT_FAULT, TOPIC,
                     MEND("See that it runs, and that smtp and smtp-login in [mail] are right."), "%s",
                     error->message);
}

void check_mail(struct checkup *checkup)
{
    const struct settings *settings = checkup->request->settings;
    /* Nodes may share the server's settings, and need not reach its mail server. */
    if (*settings->smtp && checkup->has_server)
        check_smtp(checkup, settings);
    else if (!*settings->smtp && (*settings->mail_domain || *settings->report_readers))
        check_sendmail(checkup, settings->sendmail);
}
