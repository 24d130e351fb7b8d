reel_other_tests(diff_)
