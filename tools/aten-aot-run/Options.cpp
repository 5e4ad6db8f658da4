//===- Options.cpp - The command line of aten-aot-run ---------------------===//

#include "Options.h"

#include "aten-aot/Artifact/Message.h"

#include <getopt.h>

namespace aten_aot {

const char *const runUsage =
    R"(usage: aten-aot-run MODEL.aot [--inputs FILE] [--outputs FILE] [options]

Runs a compiled model, without Python.

  --inputs FILE        a safetensors file that holds each input under its name;
                       a number or a bool is a tensor of one element, a
                       string is its bytes as uint8, and None has no elements
  --outputs FILE       the safetensors file to write; without it, the results
                       are listed
  --weights FILE       a safetensors file, or the .json index of several, that
                       takes the place of the model's weights
  --weights-prefix P   what the model's names have before the file's, or the
                       file's before the model's
  --entry NAME         the entry point to call, if there are several
  --device DEVICE      cpu, cuda or cuda:N
  --load-library FILE  a shared library of custom operators; may be repeated
  --simulate           run a CUDA artifact on the CPU
  --cuda-graphs        replay repeated calls, as in --benchmark, from a graph
  --benchmark          repeat the call for a second, and print its time
  -h, --help           print this text
  --version            print the version
)";

RunOptions parseRunOptions(int argc, char **argv) {
  constexpr option longOptions[] = {
      {"inputs", required_argument, nullptr, 'i'},
      {"outputs", required_argument, nullptr, 'o'},
      {"weights", required_argument, nullptr, 'w'},
      {"weights-prefix", required_argument, nullptr, 'p'},
      {"entry", required_argument, nullptr, 'e'},
      {"device", required_argument, nullptr, 'd'},
      {"load-library", required_argument, nullptr, 'l'},
      {"simulate", no_argument, nullptr, 's'},
      {"cuda-graphs", no_argument, nullptr, 'g'},
      {"benchmark", no_argument, nullptr, 'b'},
      {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'v'},
      {},
  };

  RunOptions options;
  std::vector<std::string> artifacts;
  while (true) {
    const char *word = argv[optind];
    // The dash asks for operands in order, as option 1, and the colon for
    // silence.
    int code = getopt_long(argc, argv, "-:h", longOptions, nullptr);
    if (code == -1)
      break;
    if (code == ':' || (optarg && *optarg == '\0' && code != 1))
      fail("option '", word, "' needs a value");
    switch (code) {
    case 1:
      artifacts.emplace_back(optarg);
      break;
    case 'i':
      options.inputs = optarg;
      break;
    case 'o':
      options.outputs = optarg;
      break;
    case 'w':
      options.weights = optarg;
      break;
    case 'p':
      options.weightsPrefix = optarg;
      break;
    case 'e':
      options.entry = optarg;
      break;
    case 'd':
      options.device = optarg;
      break;
    case 'l':
      options.libraries.emplace_back(optarg);
      break;
    case 's':
      options.simulate = true;
      break;
    case 'g':
      options.cudaGraphs = true;
      break;
    case 'b':
      options.benchmark = true;
      break;
    case 'h':
      options.help = true;
      break;
    case 'v':
      options.version = true;
      break;
    default:
      fail("unknown option '", word, "'");
    }
  }
  artifacts.insert(artifacts.end(), argv + optind, argv + argc);

  if (options.help || options.version)
    return options;
  if (artifacts.size() != 1)
    fail("expected one artifact, got ", quotedList(artifacts));
  if (options.simulate && options.benchmark)
    fail("--benchmark does not go with --simulate, whose time says nothing "
         "about a GPU's");
  if (options.weights.empty() && !options.weightsPrefix.empty())
    fail("--weights-prefix needs --weights");
  options.artifact = artifacts.front();
  return options;
}

} // namespace aten_aot
