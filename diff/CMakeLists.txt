file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
reel_part(diff SOURCES ${sources} LIBRARIES deps::Jansson)
