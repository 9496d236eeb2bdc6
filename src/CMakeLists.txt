# Each folder is one library, made of all its C files. It may use only the layers before it.
function(layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  # Only where time counts: the plain build is what finds a missing include.
  if(SANITIZERS AND ARGN)
    target_precompile_headers(${name} PRIVATE <glib.h> <math.h>)
  endif()
endfunction()

layer(base PkgConfig::GLIB PkgConfig::YAJL m pthread ${CMAKE_DL_LIBS})
target_include_directories(base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${LOADED_INCLUDE_DIRS})
target_compile_options(base PUBLIC ${SANITIZERS})
if(SANITIZERS)
  # Relocating their tables would take a quarter of each short run.
  target_link_options(base PUBLIC ${SANITIZERS} -no-pie)
endif()
layer(model base PkgConfig::ZSTD PkgConfig::ZLIB)
layer(expr base PkgConfig::PCRE2)
layer(inbox model)
layer(note)
target_include_directories(note PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
layer(software model PkgConfig::LIBELF)
layer(collect software note ${CMAKE_DL_LIBS})
# The names of system calls, by number, from the headers of the system that is built for.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/system_calls.c "#include <sys/syscall.h>\n")
separate_arguments(given_flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${given_flags} -E -dM ${CMAKE_CURRENT_BINARY_DIR}/system_calls.c
  OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" calls "${macros}")
list(SORT calls)
list(TRANSFORM calls REPLACE "define SYS_(.+)" "[SYS_\\1] = \"\\1\",\n")
list(JOIN calls "" calls)
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/system_call_names.inc CONTENT "${calls}")
target_include_directories(collect PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
layer(import software)
layer(store inbox software PkgConfig::SQLITE)
layer(analysis store import)
layer(rules expr software)
foreach(name alerts built_in software)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS rules/${name}.rules)
  file(READ rules/${name}.rules bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/generated/${name}_rules.inc CONTENT "${bytes}")
endforeach()
target_include_directories(rules PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
layer(query analysis rules)
layer(render query)
layer(net render ${CMAKE_DL_LIBS})

layer(actions net collect PkgConfig::SODIUM)

add_executable(jobsight-agent agent/check.c agent/main.c agent/setup.c agent/watch.c)
target_link_libraries(jobsight-agent PRIVATE collect inbox)

add_executable(jobsight cli/main.c cli/sonalyze_defaults.c)
target_link_libraries(jobsight PRIVATE actions)
add_custom_command(TARGET jobsight POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink jobsight ${PROJECT_BINARY_DIR}/sonalyze)

if(JOBSIGHT_SERVER)
  include(server/server.cmake)
endif()

file(GLOB wrapper_sources CONFIGURE_DEPENDS ld/*.c)
add_executable(jobsight-ld ${wrapper_sources})
target_link_libraries(jobsight-ld PRIVATE software note inbox)
# Compilers look for these names.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/linker)
foreach(name ld ld.bfd ld.gold ld.lld)
  file(CREATE_LINK ../jobsight-ld ${PROJECT_BINARY_DIR}/linker/${name} SYMBOLIC)
endforeach()

# It runs inside users' programs, so it has no sanitizers. Each segment less saves every exec a mapping, and
# binding all symbols at once is cheaper than one by one.
add_library(jobsight-hook MODULE hook/hook.c hook/python.c note/note.c note/variables.c)
target_include_directories(jobsight-hook PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_options(jobsight-hook PRIVATE -nostartfiles LINKER:-z,noseparate-code,-z,norelro,-z,now,-z,nodelete)
target_compile_options(jobsight-hook PRIVATE -fno-plt)
set_target_properties(jobsight-hook PROPERTIES C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# They find the library in the folder above their own.
file(GLOB language_hooks CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/hooks/*)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/hooks)
foreach(hook ${language_hooks})
  configure_file(${hook} ${PROJECT_BINARY_DIR}/hooks/ COPYONLY)
endforeach()
