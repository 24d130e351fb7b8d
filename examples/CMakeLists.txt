add_executable(minimal minimal.c)
target_link_libraries(minimal PRIVATE reel::reel)

add_library(example_support OBJECT flags.c training.c)
target_compile_definitions(example_support PUBLIC _DEFAULT_SOURCE)
target_link_libraries(example_support PUBLIC reel::reel)

add_executable(fashion_mnist fashion_mnist.c)
target_link_libraries(fashion_mnist PRIVATE example_support)

add_library(example_files STATIC model_folder.c text.c whole_file.c)
target_link_libraries(example_files PUBLIC example_support deps::Jansson)

add_library(gpt_support STATIC gpt_model.c gpt_training.c)
target_link_libraries(gpt_support PUBLIC example_files)

add_executable(gpt gpt.c)
target_link_libraries(gpt PRIVATE gpt_support)

add_library(gpt2_support STATIC bpe.c bpe_parse.c gpt2_folder.c)
target_link_libraries(gpt2_support PUBLIC gpt_support PRIVATE deps::PCRE2)

add_executable(gpt2 gpt2.c gpt2_adapters.c)
target_link_libraries(gpt2 PRIVATE gpt2_support)

add_executable(poisson poisson.c)
target_link_libraries(poisson PRIVATE reel::reel)

add_library(resnet18_support STATIC resnet18_folder.c resnet18_model.c)
target_link_libraries(resnet18_support PUBLIC example_files)

add_executable(resnet18 resnet18.c)
target_link_libraries(resnet18 PRIVATE resnet18_support)

add_executable(tabular tabular.c)
target_link_libraries(tabular PRIVATE reel::reel)

add_executable(seq2seq seq2seq.c)
target_link_libraries(seq2seq PRIVATE reel::reel)

if(REEL_HAS_MPI)
  add_executable(surrogate surrogate.c)
  target_link_libraries(surrogate PRIVATE reel::reel MPI::MPI_C)
endif()
