/* reel diff. */
#include "input.h"

#include <string.h>

static reel_diff_options options = {.struct_size = sizeof options, REEL_DIFF_DEFAULTS_()};
static const char *mode, *precision, *relative, *absolute, *steps, *rank, *as_json, *html;

static const flag flags[] = {
    {"mode", "MODE", "compare elements (the default), mean or abs-mean", &mode},
    {"precision", "TYPE", "allow the rounding of f64, f32, tf32, f16, bf16 or fp8", &precision},
    {"rtol", "NUMBER", "allow this share of |a| + rms(A), whatever the precision", &relative},
    {"atol", "NUMBER", "allow this much more", &absolute},
    {"include", "PATTERNS", "only these paths, as in \"blocks.0 *.bias\"", &options.include},
    {"exclude", "PATTERNS", "all paths but these", &options.exclude},
    {"rename", "RULES", "A's names as B has them, as in \"blocks.*=layer* fc=dense\"",
     &options.rename},
    {"transpose", "PATTERNS", "matrices that one side has transposed", &options.transpose},
    {"map", "FILE", "lines of \"A's name = B's name\" and \"transpose PATTERN\"",
     &options.map_file},
    {"steps", "COUNT", "recordings: only this many steps, from the first", &steps},
    {"rank", "NUMBER", "recordings: only this rank", &rank},
    {"json", NULL, "print one JSON object", &as_json},
    {"html", "FILE", "also write a page with charts", &html},
    {0},
};

static reel_diff_mode parse_mode(const char *name) {
    static const char *const names[] = {"elements", "mean", "abs-mean"};
    for (reel_diff_mode each = REEL_DIFF_ELEMENTS; each <= REEL_DIFF_ABS_MEAN; each++)
        if (strcmp(name, names[each]) == 0) return each;
    reel_fail(REEL_ERROR_ARGUMENT, "--mode takes elements, mean or abs-mean, not \"%s\"", name);
    return REEL_DIFF_ELEMENTS;
}

static reel_dtype parse_precision(const char *name) {
    static const reel_dtype formats[] = {REEL_F64,  REEL_F32,     REEL_TF32,    REEL_F16,
                                         REEL_BF16, REEL_F8_E4M3, REEL_F8_E5M2, REEL_AUTO};
    for (const reel_dtype *each = formats; *each; each++)
        if (strcmp(name, reel_dtype_name(*each)) == 0 ||
            strcmp(name, reel_precision_name(*each, true)) == 0)
            return *each;
    reel_fail(REEL_ERROR_ARGUMENT, "--precision takes f64, f32, tf32, f16, bf16 or fp8, not \"%s\"",
              name);
    return REEL_AUTO;
}

/* `reel diff --html a.h5 b.h5 c.h5` must not cost anyone a recording. */
static void check_page_name(const char *path) {
    if (!has_extension(path, ".html") && !has_extension(path, ".htm"))
        reel_fail(REEL_ERROR_ARGUMENT, "--html takes a name that ends in .html, not \"%s\"", path);
}

static bool diff(char **operands) {
    if (mode) options.mode = parse_mode(mode);
    if (precision) options.precision = parse_precision(precision);
    if (relative) options.rtol = parse_real("--rtol", relative);
    if (absolute) options.atol = parse_real("--atol", absolute);
    if (steps) options.steps = parse_amount("--steps", steps, false);
    if (rank) options.rank = parse_amount("--rank", rank, false);
    if (html) check_page_name(html);
    reel_diff found = reel_diff_files_with(operands[0], operands[1], &options);
    if (html) reel_diff_save(found, html, REEL_DIFF_HTML);
    reel_diff_print(found, stdout, as_json ? REEL_DIFF_JSON : REEL_DIFF_TEXT);
    return reel_diff_equal(found);
}

const command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "find where two recorded runs part, or how two checkpoints differ",
    .details =
        "Compares two recordings module by module, with A as the reference, and names the first\n"
        "that diverges forward, backward and in the update. Checkpoints and other files of "
        "tensors\n"
        "are compared entry by entry, and exactly unless a tolerance is given. The exit status is\n"
        "0 if they are equal, 1 if they differ, and 2 if they cannot be compared.",
    .operand_count = 2,
    .flags = {flags},
    .compare = diff,
};
