# The C of every page is compiled, as a user's would be: with the public headers alone. PAGE.h in
# this folder declares what the fragments of PAGE.md assume. extract.cmake has the rules.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
file(GLOB preludes CONFIGURE_DEPENDS *.h)

set(fragments "")
foreach(page ${pages})
  get_filename_component(name ${page} NAME_WE)
  string(TOLOWER ${name} name)
  set(prelude ${CMAKE_CURRENT_SOURCE_DIR}/${name}.h)
  if(NOT prelude IN_LIST preludes)
    set(prelude "")
  endif()
  add_custom_command(OUTPUT ${name}.c VERBATIM
    COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DPRELUDE=${prelude} -DOUTPUT=${name}.c
            -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake
    DEPENDS ${page} ${prelude} extract.cmake)
  list(APPEND fragments ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endforeach()
list(REMOVE_ITEM fragments ${CMAKE_CURRENT_BINARY_DIR}/tutorial.c)

# A fragment leaves its results unused, and may declare a name that the prelude has for another.
add_library(docs_fragments OBJECT ${fragments})
target_include_directories(docs_fragments PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(docs_fragments PRIVATE -Wno-shadow -Wno-unused-variable
  -Wno-unused-but-set-variable -Wno-unused-function -Wno-unused-parameter
  -Werror=implicit-function-declaration -Werror=incompatible-pointer-types -Werror=int-conversion)

# The tutorial's blocks are a whole program.
add_executable(docs_tutorial ${CMAKE_CURRENT_BINARY_DIR}/tutorial.c)
target_link_libraries(docs_tutorial PRIVATE reel)
add_test(NAME docs_tutorial COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:docs_tutorial>
  -DPAGE=${PROJECT_SOURCE_DIR}/docs/tutorial.md -P ${CMAKE_CURRENT_SOURCE_DIR}/run_tutorial.cmake)
set_property(TEST docs_tutorial PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)
