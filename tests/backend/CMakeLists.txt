find_package(OpenMP REQUIRED COMPONENTS C)

reel_test(allocator SOURCES test_allocator.c)
reel_test(devices SOURCES test_devices.c)
reel_test(threads SOURCES test_threads.c LIBRARIES OpenMP::OpenMP_C PORTABLE)
reel_test(fp8_kernels SOURCES ../cuda/test_fp8.c PORTABLE)
reel_test(products SOURCES test_products.c)
reel_add_run(products_avx2 test_products REEL_CPU=avx2)
reel_add_run(products_onednn test_products REEL_ONEDNN_PRODUCTS=1)
