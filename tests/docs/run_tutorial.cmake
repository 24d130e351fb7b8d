# Usage: cmake -DPROGRAM=FILE -DPAGE=tutorial.md -P run_tutorial.cmake
# Runs the tutorial's program below the working directory, and checks what its page says of it.
cmake_minimum_required(VERSION 3.18)

# Sets `output`.
function(run folder epochs)
  file(MAKE_DIRECTORY runs/${folder})
  execute_process(COMMAND ${PROGRAM} ${epochs} WORKING_DIRECTORY runs/${folder}
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE log)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${epochs} epochs in ${folder} ended with ${status}:\n${output}${log}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE runs)
run(unbroken 5)

file(READ ${PAGE} page)
string(REGEX REPLACE "epoch 1:.*" "" tensors "${output}")
string(FIND "${page}" "```text\n${tensors}```" place)
if(place EQUAL -1)
  message(FATAL_ERROR "the page does not show what the program prints first:\n${tensors}")
endif()
set(high "accuracy (0\\.9|1\\.0)")
if(NOT output MATCHES "epoch 5: ${high}.*reel_fit: ${high}")
  message(FATAL_ERROR "the accuracy is below 0.9:\n${output}")
endif()

run(resumed 2)
run(resumed 5)
if(output MATCHES "epoch 2:" OR NOT output MATCHES "epoch 3:")
  message(FATAL_ERROR "the second run did not begin at epoch 3:\n${output}")
endif()
foreach(checkpoint loop.h5 fit.h5)
  file(SHA256 runs/unbroken/${checkpoint} unbroken)
  file(SHA256 runs/resumed/${checkpoint} resumed)
  if(NOT resumed STREQUAL unbroken)
    message(FATAL_ERROR "the resumed run's ${checkpoint} is not the unbroken run's")
  endif()
endforeach()
