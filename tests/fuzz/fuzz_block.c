/* Inbox files and blocks. The input is tried as it is, and as a body with checksums that are right. */
#include "fuzz.h"

#include "model/block_codec.h"
#include "model/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t head = MIN(size, FRAME_HEAD_BYTES), tail = MIN(size - head, FRAME_TAIL_BYTES);
    g_autoptr(GBytes) framed =
        frame_finish(g_byte_array_append(frame_begin(), data + head, (guint)(size - head - tail)));
    fuzz_write("store/inbox/1.blocks", data, size);
    block_outline(framed);
    fuzz_write("store/inbox/2.blocks", g_bytes_get_data(framed, NULL), g_bytes_get_size(framed));
    fuzz_ask(fuzz_all_queries, "");
    return 0;
}
