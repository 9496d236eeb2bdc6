#include "render/chart.h"

#include <math.h>

enum {
    STEPS_PER_LINE = 8
};

void chart_append_line(GString *out, const double *values, size_t count, double highest, int line, int lines)
{
    static const char *const blocks[STEPS_PER_LINE + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[STEPS_PER_LINE + 1] = {" ", "_", ".", ".", ":", ":", "#", "#", "#"};
    const char *const *marks = g_get_charset(NULL) ? blocks : letters;
    for (size_t i = 0; i < count; i++) {
        double steps = isnan(values[i])
                           ? 0
                           : fmax(1, highest > 0 ? round(values[i] / highest * lines * STEPS_PER_LINE) : 0);
        double in_line = steps - (lines - 1 - line) * STEPS_PER_LINE;
        g_string_append(out, marks[(int)CLAMP(in_line, 0, STEPS_PER_LINE)]);
    }
}
