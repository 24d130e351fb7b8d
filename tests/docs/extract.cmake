# Usage: cmake -DPAGE=FILE.md [-DPRELUDE=FILE.h] -DOUTPUT=FILE.c -P extract.cmake
# Writes a page's ```c blocks as one translation unit, whose diagnostics point at the page.
#
# A block is definitions, then statements; either may be absent. The definitions are the paragraphs
# at its top that begin with #, static, typedef or int main, and the indented ones between them.
# They stay at file scope, and the statements become the body of a function that returns int.
cmake_minimum_required(VERSION 3.18)

# The text is cut by position: as a CMake list, C's semicolons and brackets would not survive.
file(READ "${PAGE}" rest)
string(APPEND rest "\n")
set(number 0)
set(language "") # of the block that is open
set(unit "")
if(PRELUDE)
  set(unit "#include \"${PRELUDE}\"\n")
endif()

while(NOT rest STREQUAL "")
  string(FIND "${rest}" "\n" end)
  string(SUBSTRING "${rest}" 0 ${end} line)
  math(EXPR end "${end} + 1")
  string(SUBSTRING "${rest}" ${end} -1 rest)
  math(EXPR number "${number} + 1")

  if(line MATCHES "^[ >]*(```|~~~)" AND language STREQUAL "")
    # So that no C goes unchecked for want of its label.
    if(NOT line MATCHES "^( *)```(c|cpp|cmake|json|python|sh|text)$")
      message(FATAL_ERROR "${PAGE}:${number}: begin a block with ``` and one of "
                          "c, cpp, cmake, json, python, sh and text")
    endif()
    set(indent "${CMAKE_MATCH_1}")
    set(language "${CMAKE_MATCH_2}")
    set(opened ${number})
    set(in_function FALSE)
    set(previous "")
  elseif(line MATCHES "^ *```$")
    if(in_function)
      string(APPEND unit "; return 0; }\n")
    endif()
    set(language "")
  elseif(language STREQUAL "c" AND NOT in_function AND previous STREQUAL ""
         AND line MATCHES "^ *(/\\*|\\* |\\*/|\\*$)")
    string(APPEND unit "${line}\n") # a comment goes with whatever follows it
  elseif(language STREQUAL "c")
    if(NOT in_function AND previous STREQUAL "" AND line MATCHES "^${indent}[^ ]")
      if(NOT line MATCHES "^ *(#|static |typedef |int main)")
        string(APPEND unit "int block_${opened}(void);\nint block_${opened}(void) {\n")
        set(in_function TRUE)
      endif()
      string(APPEND unit "#line ${number} \"${PAGE}\"\n")
    endif()
    string(APPEND unit "${line}\n")
    set(previous "${line}")
  endif()
endwhile()

if(NOT language STREQUAL "")
  message(FATAL_ERROR "${PAGE}:${opened}: this block never ends")
endif()
file(WRITE "${OUTPUT}" "${unit}typedef int a_unit_may_not_be_empty;\n")
