//===- Source.cpp - Read a file that is safe to parse ---------------------===//
//
// MLIR has no limits of its own: its parser, printer and walkers recurse as
// deep as the text nests. So one pass over the characters comes first. It knows
// just brackets, strings, comments and aliases, and leaves every other mistake
// to the parser.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Compiler/Source.h"

#include "aten-aot/Dialect/ATen/Limits.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace aten_aot;
using llvm::formatv;
using llvm::StringRef;

static constexpr size_t kMaxBytes = 1 << 30;
static constexpr size_t kMaxDepth = 256;
/// The parser recurses at each operator of an affine expression.
static constexpr size_t kMaxAffineBytes = 2048;

namespace {
/// What a piece of text comes to with its aliases spelled out.
struct Extent {
  size_t bytes = 0, depth = 0;
};

class Scanner {
public:
  explicit Scanner(StringRef text) : text(text), rest(text) {}

  /// The first limit that the text exceeds, or nothing.
  std::optional<std::string> run();
  size_t getLine() const {
    return text.take_front(getOffset()).count('\n') + 1;
  }

private:
  size_t getOffset() const { return text.size() - rest.size(); }
  size_t getBytes() const { return getOffset() + aliasBytes; }

  void step();
  void skipString();
  void readWord();
  void readAlias();
  void readPunctuation();
  void endDefinition();

  StringRef text, rest;
  /// The last character outside comments that is not a space.
  char previous = 0;
  std::string openBrackets;
  /// The deepest since the last definition of an alias began.
  size_t deepest = 0;
  uint64_t ops = 0;
  /// Where the affine map or set that is still open began.
  std::optional<Extent> affineStart;

  llvm::StringMap<Extent> aliases;
  size_t aliasBytes = 0;
  StringRef defining;
  size_t definitionStart = 0;
};
} // namespace

static StringRef takeWord(StringRef &rest) {
  StringRef word = rest.take_front(1 + rest.drop_front()
                                           .take_while([](char c) {
                                             return llvm::isAlnum(c) ||
                                                    c == '_' || c == '.' ||
                                                    c == '$';
                                           })
                                           .size());
  rest = rest.drop_front(word.size());
  return word;
}

void Scanner::skipString() {
  size_t end = 1;
  while (end < rest.size() && rest[end] != '"' && rest[end] != '\n')
    end += rest[end] == '\\' ? 2 : 1;
  rest = rest.substr(end + 1);
}

void Scanner::readWord() {
  StringRef word = takeWord(rest);
  // check-aten-module counts exactly, but only after a long parse.
  if (previous == '=' && word.starts_with("aten."))
    ++ops;
  if (!affineStart && (word == "affine_map" || word == "affine_set") &&
      rest.ltrim().starts_with("<"))
    affineStart = {getOffset(), openBrackets.size()};
}

void Scanner::readAlias() {
  StringRef name = takeWord(rest);
  if (openBrackets.empty() && rest.ltrim().starts_with("=")) {
    endDefinition();
    defining = name;
    definitionStart = getBytes();
    deepest = 0;
    return;
  }
  Extent alias = aliases.lookup(name);
  aliasBytes += alias.bytes;
  deepest = std::max(deepest, openBrackets.size() + alias.depth);
}

void Scanner::endDefinition() {
  if (!defining.empty())
    aliases[std::exchange(defining, {})] = {getBytes() - definitionStart,
                                            deepest};
}

void Scanner::readPunctuation() {
  if (rest.consume_front("->") || rest.consume_front("<="))
    return;
  char next = rest.front();
  rest = rest.drop_front();
  if (StringRef("([{<").contains(next)) {
    openBrackets.push_back(next);
    deepest = std::max(deepest, openBrackets.size());
  } else if (StringRef(")]}>").contains(next) && !openBrackets.empty() &&
             (next != '>' || openBrackets.back() == '<')) {
    openBrackets.pop_back();
    if (affineStart && affineStart->depth >= openBrackets.size())
      affineStart.reset();
  }
}

void Scanner::step() {
  char next = rest.front();
  if (llvm::isSpace(next)) {
    if (next == '\n' && openBrackets.empty() && previous != '=')
      endDefinition();
    rest = rest.drop_front();
    return;
  }
  if (rest.starts_with("//")) {
    rest = rest.substr(rest.find_first_of("\r\n"));
    return;
  }
  if (next == '"')
    skipString();
  else if (next == '#' || next == '!')
    readAlias();
  else if (llvm::isAlnum(next) || StringRef("_%@^").contains(next))
    readWord();
  else
    readPunctuation();
  previous = next;
}

std::optional<std::string> Scanner::run() {
  while (!rest.empty()) {
    if (text.size() + aliasBytes > kMaxBytes)
      return "expected at most 1 GiB of text, with aliases spelled out";
    step();
    if (deepest > kMaxDepth)
      return formatv("expected brackets to nest at most {0} deep", kMaxDepth);
    if (ops > aten::kMaxOps)
      return formatv("expected at most {0} ops", aten::kMaxOps);
    if (affineStart && getOffset() - affineStart->bytes > kMaxAffineBytes)
      return formatv("expected an affine map or set of at most {0} characters",
                     kMaxAffineBytes);
  }
  return std::nullopt;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
aten_aot::readSource(StringRef path) {
  std::string problem;
  std::unique_ptr<llvm::MemoryBuffer> file =
      mlir::openInputFile(path, &problem);
  if (!file)
    return llvm::createStringError(problem);
  StringRef name = file->getBufferIdentifier();
  StringRef text = file->getBuffer();
  // Bytecode would get past the limits, and follows LLVM's versions, not ours.
  if (mlir::isBytecode(*file))
    return llvm::createStringError(name + ": expected MLIR text, got bytecode");
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return llvm::createStringError(name + ": expected UTF-8, got UTF-16");
  bool hasMark = text.consume_front("\xEF\xBB\xBF");

  Scanner scanner(text);
  if (std::optional<std::string> excess = scanner.run())
    return llvm::createStringError(name + ":" + llvm::Twine(scanner.getLine()) +
                                   ": " + *excess);
  if (hasMark)
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  return file;
}
