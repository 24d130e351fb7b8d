file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
reel_part(amp SOURCES ${sources})
