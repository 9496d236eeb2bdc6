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
layer(expr base PkgConfig::PCRE2)
layer(inbox model)
layer(collect model)
layer(import model)
layer(store inbox PkgConfig::SQLITE)
layer(analysis store import)
layer(query analysis expr)
layer(render query)
layer(actions render collect)

add_executable(jobsight-agent agent/main.c)
target_link_libraries(jobsight-agent PRIVATE collect inbox)

add_executable(jobsight cli/main.c cli/sonalyze_defaults.c cli/verbs.c)
target_link_libraries(jobsight PRIVATE actions)
add_custom_command(TARGET jobsight POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink jobsight ${PROJECT_BINARY_DIR}/sonalyze)
