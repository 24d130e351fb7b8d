/* Philox4x32-10 against the known-answer vectors that its authors publish with Random123. */
#include "base/philox.h"
#include "tests/support/support.h"

static void check_words(rl_random_bits bits, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t expected[] = {a, b, c, d};
    assert_memory_equal(bits.word, expected, sizeof expected);
}

TEST(known_answers) {
    check_words(rl_philox(0, 0, 0), 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8);
    check_words(rl_philox(UINT64_MAX, UINT64_MAX, UINT64_MAX), 0x408f276d, 0x41c83b0e, 0xa20bc7c6,
                0x6d5451fd);
    check_words(rl_philox(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88), 0xd16cfe09,
                0x94fdcceb, 0x5001e420, 0x24126ea1);
}

TEST(seed_zero_draws_the_top_bits_of_the_first_answer) {
    assert_values(reel_rand(REEL_SHAPE(4), REEL_F32), 0, 0x6627e8p-24, 0xe169c5p-24, 0xbc57acp-24,
                  0x9b00dbp-24);
}

TEST(a_uniform_stays_below_one) {
    assert_true(rl_uniform_f64(0, 0) == 0);
    assert_true(rl_uniform_f64(UINT32_MAX, UINT32_MAX) == 1 - 0x1p-53);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(known_answers),
        CASE(seed_zero_draws_the_top_bits_of_the_first_answer),
        CASE(a_uniform_stays_below_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
