# Each folder is one library, made of all its C files. It may use only the layers before it.
function(layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

layer(base PkgConfig::GLIB PkgConfig::YAJL m)
target_include_directories(base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(base PUBLIC ${SANITIZERS})
target_link_options(base PUBLIC ${SANITIZERS})
layer(model base PkgConfig::ZSTD PkgConfig::ZLIB)
layer(inbox model)
layer(collect model)
layer(import model)

add_executable(jobsight-agent agent/main.c)
target_link_libraries(jobsight-agent PRIVATE collect inbox)
