# Writes the files of FOLDER, which are named NUMBER-NAME.yaml, as a C++ function to OUTPUT.

cmake_minimum_required(VERSION 3.25)

file(GLOB paths ${FOLDER}/*.yaml)
foreach(path IN LISTS paths)
  string(REGEX REPLACE ".*/[0-9]+-([^/]*)\\.yaml" "\\1" name ${path})
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"lesson(${text})lesson\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"testbed/lab/lesson.h\"
std::span<const highwater::lab::BuiltInLesson> highwater::lab::built_in_lessons() {
static constexpr BuiltInLesson kLessons[] = {${entries}};
return kLessons;
}
")
