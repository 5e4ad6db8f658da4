//===- generate.cpp - Continue a prompt from C++ --------------------------===//
//
// Takes a decoder's artifact from `aten-aot from-pretrained`, and the tokens of
// a prompt. Prints the likeliest next ones:
//
//   generate model.aot 20 49 25316 314
//
//===----------------------------------------------------------------------===//

#include <aten-aot/Runtime/Model.h>

#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>

#include <iostream>
#include <string>

namespace {

/// Puts the tokens at `position`, and gives the likeliest next one.
int64_t step(const aten_aot::Model &chat, const std::vector<int64_t> &tokens,
             int64_t position) {
  const char *entry = tokens.size() == 1 ? "decode" : "prefill";
  // Every conversation that the artifact has room for gets the same tokens.
  int64_t batch = chat.inputs(entry).front().extents.front().min;
  auto count = static_cast<int64_t>(tokens.size());
  auto rows = [&](const at::Tensor &row) {
    return row.repeat({batch, 1}).to(chat.device());
  };
  aten_aot::Values results = chat.run(
      entry, {{"input_ids", rows(at::tensor(tokens))},
              {"position_ids", rows(at::arange(position, position + count))}});
  return results.at("logits").toTensor()[0].argmax().item<int64_t>();
}

} // namespace

int main(int argc, char **argv) {
  if (argc < 4) {
    std::cerr << "usage: generate model.aot COUNT TOKEN...\n";
    return 2;
  }
  try {
    auto chat = aten_aot::Model::load(argv[1]);
    std::vector<int64_t> tokens;
    for (int argument = 3; argument < argc; ++argument)
      tokens.push_back(std::stoll(argv[argument]));
    int64_t position = 0;
    for (int64_t left = std::stoll(argv[2]); left > 0; --left) {
      int64_t next = step(chat, tokens, position);
      position += static_cast<int64_t>(tokens.size());
      tokens = {next};
      std::cout << next << (left > 1 ? " " : "\n") << std::flush;
    }
  } catch (const std::logic_error &) {
    std::cerr << "error: the count and the tokens must be whole numbers\n";
    return 2;
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
  return 0;
}
