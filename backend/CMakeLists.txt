reel_part(backend SOURCES allocator.c device.c)
add_subdirectory(cpu)
