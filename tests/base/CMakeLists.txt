reel_test(errors SOURCES test_errors.c)
reel_test(options SOURCES test_options.c)
reel_test(philox SOURCES test_philox.c PORTABLE)
