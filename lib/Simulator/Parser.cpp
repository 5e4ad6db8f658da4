//===- Parser.cpp - The top level of a PTX module -------------------------===//

#include "Decoder.h"

namespace aten_aot::simulator {
namespace {

class ModuleParser {
public:
  explicit ModuleParser(std::string_view ptx)
      : tokens(tokenize(ptx)), cursor(tokens.data()) {
    // Inlining may multiply the text, but only by a bounded factor.
    scope.budget = 16 * tokens.size() + 200000;
  }

  std::unique_ptr<Module> parse() {
    parseHeader();
    while (!cursor.atEnd())
      parseDirective();
    // Only now, since a callee may follow its caller.
    for (auto &[kernel, text] : entries)
      Decoder(scope, *kernel).decodeKernel(text);
    return std::move(module);
  }

private:
  void parseHeader() {
    cursor.expect(".version");
    auto version = literalBits(cursor.peek(), false, f64);
    if (!version)
      cursor.expected("a version");
    cursor.next();
    // The bytes of a kernel's parameters, which PTX 8.1 raised from 4 KiB.
    parameterLimit = std::bit_cast<double>(*version) >= 8.1 ? 32764 : 4096;

    cursor.expect(".target");
    std::string_view target = cursor.peek();
    module->architectureSpecific =
        target.ends_with('a') || target.ends_with('f');
    target.remove_suffix(module->architectureSpecific);
    auto number = target.starts_with("sm_")
                      ? literalBits(target.substr(3), false, b64)
                      : std::nullopt;
    if (!number || *number > 9999)
      cursor.expected("a target such as sm_90");
    module->architecture = scope.architecture = int(*number);
    cursor.next();
    if (cursor.accept(","))
      cursor.expect("debug");
    cursor.expect(".address_size");
    cursor.expect("64");
  }

  void parseDirective() {
    bool external = cursor.accept(".extern");
    if (!external && !cursor.accept(".visible"))
      cursor.accept(".weak");
    if (cursor.accept(".entry")) {
      parseKernel();
    } else if (cursor.accept(".func")) {
      parseFunction();
    } else if (cursor.accept(".shared")) {
      Declaration declaration = cursor.declaration();
      scope.shared[declaration.name] = declaration;
      cursor.expect(";");
    } else if (!external &&
               (cursor.peek() == ".global" || cursor.peek() == ".const")) {
      parseVariable(cursor.next() == ".global");
    } else if (cursor.peek() == ".file") {
      cursor.skipLine();
    } else if (cursor.accept(".section")) {
      cursor.next();
      cursor.skipBraces();
    } else if (cursor.accept(".pragma")) {
      cursor.skipPast(";");
    } else {
      cursor.expected("a kernel, function or variable");
    }
  }

  std::vector<Declaration> parseParameters() {
    std::vector<Declaration> parameters;
    if (!cursor.accept("(") || cursor.accept(")"))
      return parameters;
    do {
      cursor.expect(".param");
      parameters.push_back(cursor.declaration());
    } while (cursor.accept(","));
    cursor.expect(")");
    return parameters;
  }

  std::array<unsigned, 3> parseBlockSize() {
    std::array<unsigned, 3> size = {1, 1, 1};
    size_t axis = 0;
    do
      size[axis++] = unsigned(cursor.number(1024));
    while (axis < 3 && cursor.accept(","));
    return size;
  }

  void parseKernel() {
    uint32_t line = cursor.line();
    std::string name(cursor.name());
    auto [position, isNew] = module->kernels.try_emplace(name);
    if (!isNew)
      rejectLine(line, concat("'", name, "' is defined twice"));
    Kernel &kernel = position->second;
    kernel.name = name;

    FunctionText text;
    text.parameters = parseParameters();
    for (const Declaration &parameter : text.parameters) {
      size_t offset = alignUp(kernel.parameterBytes, parameter.alignment);
      kernel.parameters.push_back({offset, parameter.bytes});
      kernel.parameterBytes = offset + parameter.bytes;
    }
    if (kernel.parameterBytes > parameterLimit)
      rejectLine(line, concat("the parameters take ", kernel.parameterBytes,
                              " bytes, and the limit is ", parameterLimit));

    while (cursor.peek() != "{") {
      if (cursor.accept(".maxntid")) {
        auto [x, y, z] = parseBlockSize();
        kernel.maxThreads = uint64_t(x) * y * z;
      } else if (cursor.accept(".reqntid")) {
        kernel.requiredBlock = parseBlockSize();
      } else if (cursor.accept(".minnctapersm") || cursor.accept(".maxnreg")) {
        cursor.number();
      } else {
        cursor.expected("'{'");
      }
    }
    text.body = cursor;
    cursor.skipBraces();
    entries.emplace_back(&kernel, std::move(text));
  }

  void parseFunction() {
    FunctionText text;
    text.results = parseParameters();
    uint32_t line = cursor.line();
    std::string_view name = cursor.name();
    text.parameters = parseParameters();
    cursor.accept(".noreturn");
    if (!cursor.accept(";")) {
      text.body = cursor;
      cursor.skipBraces();
    }
    FunctionText &known = scope.functions[name];
    if (known.body && text.body)
      rejectLine(line, concat("'", name, "' is defined twice"));
    if (!known.body)
      known = std::move(text);
  }

  void parseVariable(bool writable) {
    constexpr size_t maxTotalBytes = size_t(1) << 28;
    uint32_t line = cursor.line();
    Declaration declaration = cursor.declaration();
    size_t reserved = declaration.bytes + declaration.alignment;
    variableBytes += reserved;
    if (!declaration.bytes || variableBytes > maxTotalBytes)
      rejectLine(line, "variables must have a size, and take at most 256 MiB");
    std::byte *data = module->storage.emplace_back(reserved).data();
    data += -reinterpret_cast<uintptr_t>(data) % declaration.alignment;
    module->variables.push_back({data, declaration.bytes, writable});
    Symbol symbol = {Space::Global, declaration.type, Sink,
                     reinterpret_cast<uintptr_t>(data), declaration.bytes};
    if (!scope.variables.emplace(declaration.name, symbol).second)
      rejectLine(line, concat("'", declaration.name, "' is defined twice"));

    if (cursor.accept("=")) {
      bool braced = cursor.accept("{");
      size_t offset = 0;
      do {
        bool negative = cursor.accept("-");
        auto bits = literalBits(cursor.peek(), negative, declaration.type);
        if (!bits || offset == declaration.bytes)
          cursor.expected(bits ? "no more values"
                               : "a number of the variable's type");
        cursor.next();
        std::memcpy(data + offset, &*bits, declaration.type.bytes());
        offset += declaration.type.bytes();
      } while (braced && cursor.accept(","));
      if (braced)
        cursor.expect("}");
    }
    cursor.expect(";");
  }

  std::vector<Token> tokens;
  Cursor cursor;
  std::unique_ptr<Module> module = std::make_unique<Module>();
  ModuleScope scope;
  std::vector<std::pair<Kernel *, FunctionText>> entries;
  size_t parameterLimit = 0, variableBytes = 0;
};

} // namespace

std::unique_ptr<Module> parseModule(std::string_view ptx) {
  return ModuleParser(ptx).parse();
}

} // namespace aten_aot::simulator
