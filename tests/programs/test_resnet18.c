/* With weights that were never trained. scripts/test-pretrained has the checks of the real ones. */
#include "examples/resnet18_model.h"
#include "process.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RESNET(...) RUN(PROGRAM, "--device", "cpu", "--model", "weights", __VA_ARGS__)
#define SHORT_RUN "--data", "pictures", "--side", "64", "--batch", "2", "--precision", "fp32"

static void write_config(const char *architecture) {
    mkdir("weights", 0700);
    FILE *file = fopen("weights/config.json", "w");
    assert_non_null(file);
    fprintf(file, "{\"architecture\": \"%s\", \"pretrained_cfg\": {\"input_size\": [3, 96, 96]}}",
            architecture);
    assert_int_equal(fclose(file), 0);
}

static void link_pictures(void) {
    assert_int_equal(mkdir("pictures", 0700) | mkdir("pictures/a", 0700), 0);
    assert_int_equal(symlink(PICTURES_DIR "/rgb.jpg", "pictures/a/1.jpg"), 0);
    assert_int_equal(mkdir("pictures/b\x1b", 0700), 0);
    assert_int_equal(symlink(PICTURES_DIR "/grey1.png", "pictures/b\x1b/1.png"), 0);
}

TEST(the_model_has_torchvisions_size) {
    assert_int_equal(reel_params_numel(reel_parameters(resnet18_new(1000))), 11689512);
}

TEST(an_export_classifies_as_the_run_did) {
    write_config("resnet18");
    link_pictures();
    reel_write_tensors(resnet18_new(7), "weights/model.safetensors");
    outcome trained = RESNET(SHORT_RUN, "--epochs", "1", "--test-data", "pictures", "--export",
                             "tuned", "--classify", "pictures/a/1.jpg");
    assert_succeeded(trained);
    assert_true(number_after(trained.out, "steps=") == 1);
    assert_non_null(strstr(trained.out, "validation_accuracy="));
    outcome again = RESNET("--model", "tuned", "--classify", "pictures/a/1.jpg");
    assert_succeeded(again);
    assert_non_null(strstr(again.out, "label=1 name=b\\x1b\n"));
    assert_string_equal(strchr(trained.out, '\n') + 1, again.out);
}

TEST(wrong_flags_are_refused) {
    assert_ended(RUN(PROGRAM, "--classify", "a.jpg"), 2, "--model must name");
    assert_ended(RESNET("--epochs", "1"), 2, "without --data");
    assert_ended(RESNET("--classify", "a.jpg", "--export", "out"), 2, "without --data");
    assert_ended(RESNET("--data", "pictures", "--validation", "20"), 2, "--validation");
    assert_ended(RESNET("--data", "pictures", "--side", "8"), 2, "--side");
}

TEST(wrong_files_are_named) {
    link_pictures();
    assert_ended(RESNET(SHORT_RUN), 1, "weights/config.json");
    write_config("resnet50");
    assert_ended(RESNET(SHORT_RUN), 1, "weights/config.json is not", "resnet18");
    write_config("resnet18");
    assert_ended(RESNET(SHORT_RUN, "--classify", "weights/config.json"), 1, "neither a JPEG");
    assert_ended(RESNET("--data", "pictures/a"), 1, "pictures/a has no sub-folders");
    assert_ended(RESNET(SHORT_RUN), 1, "too few pictures");
    assert_ended(RESNET("--classify", "pictures/a/1.jpg"), 1, "model.safetensors");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_model_has_torchvisions_size),
        FOLDER_CASE(an_export_classifies_as_the_run_did),
        FOLDER_CASE(wrong_flags_are_refused),
        FOLDER_CASE(wrong_files_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
