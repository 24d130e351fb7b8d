file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
if(sources)
  reel_part(train SOURCES ${sources} LIBRARIES deps::Jansson)
endif()
