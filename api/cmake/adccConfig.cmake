# adcc's CMake package: cmake -Dadcc_DIR="$(adcc --cmake-dir)", and then
#
#   find_package(adcc REQUIRED)
#   adcc_add_library(<target> <model.py> [STATIC | SHARED]
#                    [EXPORT <name>...] [WRT <name>...] [MODE <mode>...] [LINK <target, file or library>...]
#                    [PREFIX <name>] [CPU <name>] [TARGET <triple>] [OPTIONS <word>...] [DEPENDS <file>...]
#                    [OUTPUT_NAME <name>] [OUTPUT_DIRECTORY <folder>])
#   target_link_libraries(host PRIVATE <target>)    # and #include "<target>.h"

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(adcc_FOUND FALSE)
  set(adcc_NOT_FOUND_MESSAGE "adcc needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21)

# Sets ADCC_COMMAND to the adcc that this file came with: the first candidate whose --cmake-dir is this folder.
function(_adcc_find_command)
  file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" here)
  set(folder "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(candidates "")
  while(NOT folder STREQUAL "/")
    cmake_path(GET folder PARENT_PATH folder)
    list(APPEND candidates "${folder}/bin/adcc" "${folder}/.venv/bin/adcc")
  endwhile()
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST path)
  list(TRANSFORM path APPEND /adcc OUTPUT_VARIABLE scripts)
  list(TRANSFORM path APPEND /python3 OUTPUT_VARIABLE pythons)

  foreach(candidate IN LISTS ADCC_EXECUTABLE candidates scripts Python3_EXECUTABLE Python_EXECUTABLE pythons)
    if(NOT IS_ABSOLUTE "${candidate}" OR NOT EXISTS "${candidate}")
      continue()
    endif()
    set(command "${candidate}")
    if(candidate MATCHES "/python[^/]*$")
      list(APPEND command -P -m adcc)
    endif()
    execute_process(COMMAND ${command} --cmake-dir OUTPUT_VARIABLE its OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(its STREQUAL here)
      # Remembered, for when a build runs CMake again with another PATH.
      set(ADCC_EXECUTABLE "${candidate}" CACHE FILEPATH "The adcc command, or its Python" FORCE)
      set(ADCC_COMMAND "${command}" CACHE INTERNAL "")
      return()
    endif()
  endforeach()
  unset(ADCC_COMMAND CACHE)
endfunction()

_adcc_find_command()
if(NOT ADCC_COMMAND)
  set(adcc_FOUND FALSE)
  set(adcc_NOT_FOUND_MESSAGE "Cannot find the adcc command that ${CMAKE_CURRENT_LIST_DIR} belongs to. \
Put it on PATH, or give its absolute path as -DADCC_EXECUTABLE=...")
  return()
endif()

function(adcc_add_library target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg
    "STATIC;SHARED" "PREFIX;CPU;TARGET;OUTPUT_NAME;OUTPUT_DIRECTORY" "EXPORT;WRT;MODE;LINK;OPTIONS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "adcc_add_library(${target}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(arg_STATIC AND arg_SHARED)
    message(FATAL_ERROR "adcc_add_library(${target}): give STATIC or SHARED, not both")
  endif()

  set(kind STATIC)
  if(arg_SHARED OR (BUILD_SHARED_LIBS AND NOT arg_STATIC))
    set(kind SHARED)
  endif()
  if(NOT DEFINED arg_OUTPUT_NAME)
    set(arg_OUTPUT_NAME "${target}")
  endif()
  if(NOT DEFINED arg_OUTPUT_DIRECTORY)
    set(arg_OUTPUT_DIRECTORY "${target}.adcc")
  endif()
  if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT DEFINED arg_TARGET)
    set(arg_TARGET "${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")
  endif()

  cmake_path(ABSOLUTE_PATH model NORMALIZE)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT_DIRECTORY BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
  cmake_path(APPEND arg_OUTPUT_DIRECTORY "lib${arg_OUTPUT_NAME}${CMAKE_${kind}_LIBRARY_SUFFIX}" OUTPUT_VARIABLE library)
  cmake_path(APPEND arg_OUTPUT_DIRECTORY "${arg_OUTPUT_NAME}.h" OUTPUT_VARIABLE header)
  set(depfile "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.adcc.d")

  set(options "")
  foreach(keyword IN ITEMS EXPORT WRT MODE PREFIX CPU TARGET)
    string(TOLOWER "--${keyword}" option)
    foreach(value IN LISTS arg_${keyword})
      list(APPEND options "${option}" "${value}")
    endforeach()
  endforeach()

  # A static library takes in C files, objects and archives. Shared libraries are linked by the host.
  set(host_links m -pthread)
  foreach(item IN LISTS arg_LINK)
    set(linked "${item}")
    if(TARGET "${item}")
      set(linked "$<TARGET_LINKER_FILE:${item}>")
      list(APPEND arg_DEPENDS "${item}")
    elseif(item MATCHES "/|\\.(c|o|a|so[.0-9]*)$")
      cmake_path(ABSOLUTE_PATH item NORMALIZE)
      set(linked "${item}")
      list(APPEND arg_DEPENDS "${item}")
    endif()
    list(APPEND options --link "${linked}")
    if(NOT item MATCHES "\\.[coa]$")
      list(PREPEND host_links "${item}")
    endif()
  endforeach()

  set(environment "")
  if(CMAKE_C_COMPILER_LOADED)
    set(environment "${CMAKE_COMMAND}" -E env "CC='${CMAKE_C_COMPILER}' ${CMAKE_C_COMPILER_ARG1}")
  endif()
  add_custom_command(
    OUTPUT "${library}" "${header}"
    COMMAND ${environment} ${ADCC_COMMAND} build "${model}" -o "${library}" --depfile "${depfile}"
            ${options} ${arg_OPTIONS}
    DEPENDS "${model}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../__init__.py" ${arg_DEPENDS}  # the second, for upgrades
    DEPFILE "${depfile}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Building adcc library ${target}"
    VERBATIM)
  add_custom_target(${target}_adcc ALL DEPENDS "${library}" "${header}")

  file(MAKE_DIRECTORY "${arg_OUTPUT_DIRECTORY}")  # an imported target's include folder must exist already
  add_library(${target} ${kind} IMPORTED GLOBAL)
  add_dependencies(${target} ${target}_adcc)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${arg_OUTPUT_DIRECTORY}" ADCC_HEADER "${header}")
  if(kind STREQUAL "STATIC")
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${host_links}")
  else()
    cmake_path(GET library FILENAME soname)
    set_target_properties(${target} PROPERTIES IMPORTED_SONAME "${soname}")
  endif()
endfunction()
