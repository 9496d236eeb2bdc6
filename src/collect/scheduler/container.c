#include "collect/scheduler/scheduler.h"

#include "base/text.h"

enum {
    HEX_ID_DIGITS = 64,
    SHORT_ID_DIGITS = 12
};

static const struct {
    const char *above; /* a pattern */
    const char *prefix;
    const char *runtime;
    bool has_hex_id; /* and otherwise a pid */
} forms[] = {
    {"*", "docker-", "docker:", true},          {"*/docker/", "", "docker:", true},
    {"*", "libpod-", "podman:", true},          {"*", "apptainer-", "apptainer:", false},
    {"*", "singularity-", "apptainer:", false}, {"*/kubepods*", "cri-containerd-", "k8s:", true},
    {"*/kubepods*", "crio-", "k8s:", true},     {"*/kubepods*", "", "k8s:", true},
};

/* The id may be followed by ".scope". */
bool container_match(struct cursor above, struct cursor name, struct job_label *label)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        struct cursor rest = name;
        if (!cursor_literal(&rest, forms[i].prefix))
            continue;
        struct cursor id = {rest.at, rest.at};
        while (id.end < rest.end &&
               (forms[i].has_hex_id ? g_ascii_isxdigit(*id.end) : g_ascii_isdigit(*id.end)))
            id.end++;
        rest.at = id.end;
        if ((forms[i].has_hex_id ? cursor_left(id) != HEX_ID_DIGITS : cursor_done(id)) ||
            !(cursor_done(rest) || cursor_equals(rest, ".scope")) ||
            !text_matches(cursor_of(forms[i].above), above))
            continue;
        job_label_set_name(label, forms[i].runtime,
                           cursor_over(id.at, MIN(cursor_left(id), SHORT_ID_DIGITS)));
        return true;
    }
    return false;
}
