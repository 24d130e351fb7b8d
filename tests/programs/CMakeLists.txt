add_library(test_process OBJECT process.c inputs.c)
target_link_libraries(test_process PUBLIC reel_test_support ZLIB::ZLIB)

# program_test(name path): the suite finds the path as PROGRAM.
function(program_test name path)
  reel_test(${name} SOURCES test_${name}.c LIBRARIES test_process)
  target_compile_definitions(test_${name} PRIVATE PROGRAM="${path}")
endfunction()

program_test(minimal $<TARGET_FILE:minimal>)
program_test(fashion_mnist $<TARGET_FILE:fashion_mnist>)
program_test(gpt $<TARGET_FILE:gpt>)
program_test(gpt2 $<TARGET_FILE:gpt2>)
program_test(poisson $<TARGET_FILE:poisson>)
program_test(seq2seq $<TARGET_FILE:seq2seq>)
program_test(tabular $<TARGET_FILE:tabular>)
program_test(command $<TARGET_FILE:reel_command>)
target_link_libraries(test_command PRIVATE deps::Jansson)
program_test(command_diff $<TARGET_FILE:reel_command>)
target_link_libraries(test_command_diff PRIVATE deps::Jansson)
program_test(bench $<TARGET_FILE:reel-bench>)
program_test(check_includes ${PROJECT_SOURCE_DIR}/scripts/check-includes)

add_dependencies(test_minimal minimal)
add_dependencies(test_fashion_mnist fashion_mnist)
add_dependencies(test_gpt gpt)
add_dependencies(test_gpt2 gpt2)
add_dependencies(test_poisson poisson)
add_dependencies(test_seq2seq seq2seq)
add_dependencies(test_tabular tabular)
add_dependencies(test_command reel_command)
add_dependencies(test_command_diff reel_command)
add_dependencies(test_bench reel-bench)

target_sources(test_gpt2 PRIVATE ../../examples/bpe.c ../../examples/bpe_parse.c)
target_link_libraries(test_gpt2 PRIVATE deps::Jansson deps::PCRE2)

program_test(resnet18 $<TARGET_FILE:resnet18>)
add_dependencies(test_resnet18 resnet18)
target_sources(test_resnet18 PRIVATE ../../examples/resnet18_model.c)
target_compile_definitions(test_resnet18 PRIVATE
  PICTURES_DIR="${PROJECT_SOURCE_DIR}/tests/data/pictures")

if(TARGET dist_launch)
  reel_test(programs_on_ranks SOURCES test_on_ranks.c LIBRARIES test_process dist_launch)
  target_compile_definitions(test_programs_on_ranks PRIVATE GPT="$<TARGET_FILE:gpt>"
    FASHION="$<TARGET_FILE:fashion_mnist>" BENCH="$<TARGET_FILE:reel-bench>"
    SURROGATE="$<TARGET_FILE:surrogate>")
  add_dependencies(test_programs_on_ranks gpt fashion_mnist reel-bench surrogate)
  set_property(TEST programs_on_ranks APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endif()
