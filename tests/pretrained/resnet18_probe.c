/* Usage: resnet18_probe FOLDER INPUT LOGITS.npy
 * Writes the example's logits for a batch in a .npy file, or for a picture. */
#include "examples/resnet18_folder.h"

#include <string.h>

static reel_tensor read_input(const char *path, int64_t side) {
    if (strstr(path, ".npy")) return reel_read_tensor(path);
    reel_prepare_options how = resnet18_preparing(REEL_AUGMENT_NONE);
    return reel_unsqueeze(reel_prepare_image_with(reel_read_image(path), side, &how), 0);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    reel_scope all = reel_scope_open();
    reel_no_grad();
    resnet18_folder folder = resnet18_open(argv[1]);
    reel_module model = resnet18_load(&folder, 0);
    reel_eval(model);
    reel_write_tensors(reel_forward(model, read_input(argv[2], folder.side)), argv[3]);
    resnet18_close(&folder);
    return reel_scope_close(all) != REEL_OK;
}
