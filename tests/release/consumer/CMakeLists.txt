# A user's project. It takes Reel from the git repository REEL_URL, or else as it is installed.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C)

if(REEL_URL)
  include(FetchContent)
  FetchContent_Declare(reel GIT_REPOSITORY ${REEL_URL} GIT_TAG ${REEL_COMMIT})
  FetchContent_MakeAvailable(reel)
else()
  find_package(reel 0.1 REQUIRED)
endif()

add_executable(train train.c)
target_link_libraries(train PRIVATE reel::reel)
