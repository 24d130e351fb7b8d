reel_test(autocast SOURCES test_autocast.c PORTABLE)
reel_test(loss_scaling SOURCES test_scaling.c PORTABLE)
