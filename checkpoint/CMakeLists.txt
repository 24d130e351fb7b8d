file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
reel_part(checkpoint SOURCES ${sources})
