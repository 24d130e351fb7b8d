file(GLOB sources CONFIGURE_DEPENDS *.c)
reel_part(diff SOURCES ${sources})
