/* Usage: gpt2_probe FOLDER TEXT TOKENS_FILE [LOGITS_FILE]
 * Writes what the GPT-2 example makes of a text, for test_gpt2.py to compare. */
#include "examples/gpt2_folder.h"
#include "examples/whole_file.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 4 && argc != 5) return 2;
    reel_scope all = reel_scope_open();
    reel_no_grad();
    gpt2_folder folder = gpt2_open(argv[1]);
    int64_t length = 0;
    char *bytes = read_whole_file(argv[2], &length);
    reel_tensor tokens = bpe_encode(&folder.tokenizer, bytes, length);
    reel_write_tensors(tokens, argv[3]);
    if (argc == 5)
        reel_write_tensors(reel_forward(gpt2_load(&folder), reel_unsqueeze(tokens, 0)), argv[4]);
    free(bytes);
    gpt2_close(&folder);
    return reel_scope_close(all) != REEL_OK;
}
