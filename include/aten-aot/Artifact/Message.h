//===- Message.h - Building the text of errors ------------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_MESSAGE_H
#define ATEN_AOT_ARTIFACT_MESSAGE_H

#include "aten-aot/Artifact/Error.h"

#include <locale>
#include <sstream>
#include <string>
#include <system_error>

namespace aten_aot {

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// "'a', 'b'", or "none".
template <typename Names>
std::string quotedList(const Names &names) {
  std::string text;
  for (const auto &name : names)
    text += concat(text.empty() ? "'" : ", '", name, "'");
  return text.empty() ? "none" : text;
}

/// Throws an Error. It stays out of line, so a check costs only its branch.
template <Error::Kind kind = Error::Kind::Runtime, typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts &...parts) {
  throw Error(concat(parts...), kind);
}

/// The `errno` of a system call, which reads as "cannot open 'x': ...".
struct SystemError : Error {
  SystemError(const char *action, const std::string &path, int code)
      : Error(concat("cannot ", action, " '", path,
                     "': ", std::generic_category().message(code)),
              Kind::File),
        path(path), code(code) {}

  std::string path;
  int code;
};

[[noreturn]] inline void failOnFile(const char *action, const std::string &path,
                                    int code) {
  throw SystemError(action, path, code);
}

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_MESSAGE_H
