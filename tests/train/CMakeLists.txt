reel_other_tests(train_ LIBRARIES reel_test_scratch deps::Jansson)
