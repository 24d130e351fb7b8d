reel_other_tests(profile_ LIBRARIES reel_test_scratch deps::Jansson)
