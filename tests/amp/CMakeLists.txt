reel_test(autocast SOURCES test_autocast.c PORTABLE)
reel_test(loss_scaling SOURCES test_scaling.c PORTABLE)
reel_test(fp8_training SOURCES test_fp8_training.c LIBRARIES reel_test_scratch)
