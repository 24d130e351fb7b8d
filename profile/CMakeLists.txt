file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
reel_part(profile SOURCES ${sources} LIBRARIES deps::Jansson)
