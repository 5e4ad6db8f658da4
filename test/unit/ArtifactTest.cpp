//===- ArtifactTest.cpp - Files: artifacts, safetensors and atomic writes -===//

#include "aten-aot/Artifact/Artifact.h"
#include "Artifact/Container.h"
#include "Testing.h"
#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/Safetensors.h"
#include "aten-aot/Artifact/Verifier.h"

#include <csignal>
#include <cstring>
#include <random>

namespace aten_aot::test {
namespace {

class Files : public testing::Test {
protected:
  std::string validArtifact() {
    ProgramBuilder builder = addProgram();
    builder.slot(fb::SlotKind::Weight, {"small"}, iota({3}));
    builder.slot(fb::SlotKind::Weight, {"large"}, iota({2000}));
    builder.write(path);
    return readFile(path);
  }

  std::string artifactError(const std::string &contents) {
    writeFile(path, contents);
    return errorOf([&] { Artifact artifact(path); });
  }

  std::string safetensorsError(const std::string &header, size_t dataBytes) {
    uint64_t length = header.size();
    writeFile(path,
              std::string(reinterpret_cast<char *>(&length), sizeof(length)) +
                  header + std::string(dataBytes, '\0'));
    return errorOf([&] { SafetensorsFile file(path); });
  }

  TemporaryFolder folder;
  std::string path = folder / "file";
};

TEST_F(Files, BlobsAreAligned) {
  validArtifact();
  Artifact artifact(path);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(artifact.blob(1).data()) % 64, 0U);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(artifact.blob(2).data()) % 4096, 0U);
  EXPECT_EQ(artifact.blob(2).size(), 8000U);
}

TEST_F(Files, ArtifactIsSavedAfterItsFileWasCutShortAndDeleted) {
  std::string contents = validArtifact();
  Artifact artifact(path);
  std::filesystem::resize_file(path, 0);
  std::filesystem::remove(path);
  artifact.save(path);
  EXPECT_TRUE(readFile(path) == contents);
}

TEST_F(Files, WhatIsNoArtifactIsRefused) {
  EXPECT_THAT(artifactError(""), HasSubstr("is empty"));
  EXPECT_THAT(artifactError("PK\3\4"),
              HasSubstr("'" + path + "' is not an aten-aot artifact"));
  EXPECT_THAT(artifactError(validArtifact() + "x"), HasSubstr("is damaged"));
  EXPECT_ERROR(Artifact(folder / "absent"), "No such file");
  EXPECT_ERROR(Artifact(folder / "."), "not a regular file");
}

std::string withVersion(std::string contents, uint32_t version) {
  container::Header header = {};
  std::memcpy(&header, contents.data(), sizeof(header));
  header.version = version;
  header.headerChecksum = container::checksum(header);
  std::memcpy(contents.data(), &header, sizeof(header));
  return contents;
}

TEST_F(Files, NewerArtifactIsRefused) {
  EXPECT_THAT(
      artifactError(withVersion(validArtifact(), container::formatVersion + 1)),
      HasSubstr("is newer than this runtime"));
}

TEST_F(Files, OnlyVersion1HasItsMessagesRead) {
  ProgramBuilder builder = addProgram();
  builder.program.kernels[0]->errors = {"ZeroDivisionError",
                                        "index out of range"};
  FunctionBuilder other = builder.entryPoint("other");
  other.callOp("aten::gelu", {}, 1).reason = "it is listed in force-fallback";
  other.callOp("aten::topk", {}, 2).reason = "it has no lowering";
  builder.init().callOp("aten::add.Tensor", {}, 1).reason =
      "it is listed in force-fallback";
  builder.program.alternatives.push_back(
      std::make_unique<fb::ProgramT>(builder.program));
  builder.write(path);

  fb::ProgramT read;
  Artifact(path).root().UnPackTo(&read);
  EXPECT_THAT(read.kernels[0]->error_kinds, testing::IsEmpty());
  EXPECT_THAT(read.force_fallback, testing::IsEmpty());

  writeFile(path, withVersion(readFile(path), 1));
  fb::ProgramT upgraded;
  Artifact(path).root().UnPackTo(&upgraded);
  for (fb::ProgramT *program : {&upgraded, upgraded.alternatives[0].get()}) {
    EXPECT_THAT(
        program->kernels[0]->error_kinds,
        testing::ElementsAre(fb::ErrorKind::Runtime, fb::ErrorKind::Index));
    EXPECT_THAT(program->force_fallback,
                testing::ElementsAre("aten.add.Tensor", "aten.gelu.default"));
  }
}

TEST_F(Files, TruncationsAndFlippedBitsAreRefused) {
  const std::string contents = validArtifact();
  std::mt19937 random(0);
  for (size_t i = 0; i < 1000; ++i) {
    // Every byte of the header and of the table of blobs, then a sample.
    size_t place = i < 128 ? i + 1 : 1 + random() % (contents.size() - 1);
    ASSERT_THAT(artifactError(contents.substr(0, place)),
                HasSubstr("is truncated"));
    std::string flipped = contents;
    flipped[place] = static_cast<char>(flipped[place] ^ (1 << random() % 8));
    ASSERT_THAT(artifactError(flipped),
                HasSubstr(place < 8 ? "is not an" : "is damaged"));
  }
}

TEST_F(Files, InvalidProgramsAreRefused) {
  auto errorAfter =
      [&](const std::function<void(ProgramBuilder &, FunctionBuilder)> &spoil) {
        ProgramBuilder builder = addProgram();
        spoil(builder, builder.entryPoint("other"));
        return errorOf([&] { builder.write(path); });
      };
#define EXPECT_INVALID(statement, text)                                        \
  EXPECT_THAT(                                                                 \
      errorAfter([](ProgramBuilder &b, FunctionBuilder f) { statement; }),     \
      HasSubstr(text))
  EXPECT_INVALID(f.copy(0, 0),
                 "in function 'other', value register 0 is out of range");
  EXPECT_INVALID(f.compute(fb::ScalarOpcode::AddI, 0, 7), "scalar register 7");
  EXPECT_INVALID(f.compute(fb::ScalarOpcode{200}, 0, 0),
                 "unknown scalar opcode 200");
  EXPECT_INVALID(f.load(0), "slot 0 is out of range");
  EXPECT_INVALID(b.program.alternatives.push_back(
      std::make_unique<fb::ProgramT>(b.program));
                 b.slot(fb::SlotKind::Weight, {"w"}, at::ones({1})),
                 "an alternative has other weights");
  EXPECT_INVALID(b.program.alternatives.push_back(
      std::make_unique<fb::ProgramT>(b.program));
                 b.entryPoint("third"),
                 "an alternative has other entry points");
  EXPECT_INVALID(f.launch(1, {}, {}, 0), "kernel 1 is out of range");
  EXPECT_INVALID(f.output("out", list({tensor(3)})), "value register 3");
  EXPECT_INVALID(f.allocate(f.scalars({1, 2}), f.scalars({1})),
                 "2 sizes and 1 strides");
  EXPECT_INVALID(f.allocate(Indices(65), Indices(65)), "the limit is 64");
  EXPECT_INVALID(f.store(b.slot(fb::SlotKind::Derived), f.newValue()),
                 "only init may store");
  EXPECT_INVALID(b.program.code[0]->blob = 9, "blob 9 is out of range");
  EXPECT_INVALID(b.program.code.clear(), "kernels but no code");
  EXPECT_INVALID(b.entryPoint("main"), "two entry points are named 'main'");
  EXPECT_INVALID(
      b.program.slots[b.slot(fb::SlotKind::Weight, {}, iota({2}))]->sizes = {3},
      "does not match the sizes and dtype");
  EXPECT_INVALID(f.function.variant_of = "absent", "which is no entry point");
  EXPECT_INVALID(f.function.variant_of = "other", "which is no entry point");
  EXPECT_INVALID(f.function.variant_of = "main", "but has other inputs");
  EXPECT_INVALID(f.function.variant_of = "third";
                 b.entryPoint("third").output("out", literal(1)),
                 "but has other outputs");
  EXPECT_INVALID(f.input("n", intRegister(f.scalar())).required = true,
                 "required, but was not baked in");
#undef EXPECT_INVALID
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Files, MisalignedNumbersAreRefused) {
  ProgramBuilder builder = addProgram();
  builder.program.code.clear();
  builder.program.kernels.clear();
  builder.program.entry_points.clear();
  builder.entryPoint("main");
  builder.program.entry_points[0]->scalars = {1, 0};
  flatbuffers::FlatBufferBuilder packed;
  packed.Finish(fb::Program::Pack(packed, &builder.program));
  auto bytes =
      std::as_bytes(std::span(packed.GetBufferPointer(), packed.GetSize()));
  const fb::Function *function =
      verifyProgram(bytes, {}).entry_points()->Get(0);

  // Four bytes on, the first number reads as the length of a list.
  const auto *table = reinterpret_cast<const flatbuffers::Table *>(function);
  *reinterpret_cast<uint32_t *>(const_cast<uint8_t *>(
      table->GetAddressOf(fb::Function::VT_SCALARS))) += 4;
  EXPECT_ERROR(verifyProgram(bytes, {}), "64-bit numbers is misaligned");
}

TEST_F(Files, SafetensorsRoundTrip) {
  const uint8_t bytes[] = {1, 2, 3};
  const double scalar[] = {2.5};
  writeSafetensors(
      path,
      {{"a \"é\"", {fb::DType::UInt8, {3}, std::as_bytes(std::span(bytes))}},
       {"b", {fb::DType::Float64, {}, std::as_bytes(std::span(scalar))}},
       {"c", {fb::DType::Int32, {0, 4}, {}}}});
  SafetensorsFile file(path);
  ASSERT_EQ(file.tensors().size(), 3U);
  EXPECT_EQ(file.find("a \"é\"")->bytes[2], std::byte{3});
  EXPECT_EQ(*reinterpret_cast<const double *>(file.find("b")->bytes.data()),
            2.5);
  EXPECT_THAT(file.find("c")->sizes, testing::ElementsAre(0, 4));
  EXPECT_EQ(file.find("d"), nullptr);
}

TEST_F(Files, InvalidSafetensorsAreRefused) {
  auto entry = [](const std::string &dtype, const std::string &shape,
                  const std::string &offsets) {
    return R"({"w":{"dtype":")" + dtype + R"(","shape":)" + shape +
           R"(,"data_offsets":)" + offsets + "}}";
  };
  EXPECT_EQ(safetensorsError(entry("F32", "[2]", "[0,8]"), 8), "no error");
  EXPECT_THAT(safetensorsError(entry("F32", "[2]", "[0,8]"), 7),
              HasSubstr("beyond the file"));
  EXPECT_THAT(safetensorsError(entry("F32", "[3]", "[0,8]"), 8),
              HasSubstr("does not match"));
  EXPECT_THAT(safetensorsError(entry("F32", "[-2]", "[0,8]"), 8),
              HasSubstr("non-negative"));
  EXPECT_THAT(safetensorsError(entry("F32", "[2]", "[8,0]"), 8),
              HasSubstr("a begin and an end"));
  EXPECT_THAT(
      safetensorsError(entry("F32", "[4611686018427387904]", "[0,0]"), 0),
      HasSubstr("does not match"));
  EXPECT_THAT(safetensorsError(entry("F7", "[2]", "[0,8]"), 8),
              HasSubstr("unknown dtype 'F7'"));
  EXPECT_THAT(safetensorsError(entry("F32", "[2]", "[0,8]"), 9),
              HasSubstr("continues after its last tensor"));
  EXPECT_THAT(safetensorsError(entry("F32", "[2]", "[4,12]"), 12),
              HasSubstr("tensor 'w' follows a gap"));
  EXPECT_THAT(safetensorsError(
                  R"({"v":{"dtype":"U8","shape":[5],"data_offsets":[0,5]},)" +
                      entry("F32", "[1]", "[4,8]").substr(1),
                  8),
              HasSubstr("tensor 'w' overlaps another"));
  EXPECT_THAT(safetensorsError(R"({"w":3})", 0), HasSubstr("has no dtype"));
  EXPECT_THAT(safetensorsError(std::string(100'000, '['), 0),
              HasSubstr("not a JSON object"));
  writeFile(path, "plain text, and no header");
  EXPECT_ERROR(SafetensorsFile file(path), "is not a valid safetensors file");
}

TEST_F(Files, UncommittedWriteLeavesNoTrace) {
  writeFile(path, "earlier");
  AtomicFile(path).write("later");
  EXPECT_EQ(readFile(path), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}),
            1);
  EXPECT_ERROR(AtomicFile(folder / "absent/file"), "cannot write");
  EXPECT_ERROR(AtomicFile(folder / "."), "Is a directory");
  EXPECT_ERROR(AtomicFile(""), "No such file");
}

TEST_F(Files, KilledWriteLeavesNoTrace) {
  writeFile(path, "earlier");
  EXPECT_EXIT(
      {
        AtomicFile file(path);
        file.write("later");
        std::raise(SIGKILL);
      },
      testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(readFile(path), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}),
            1);
}

TEST_F(Files, WriteFollowsALink) {
  writeFile(path, "earlier");
  std::filesystem::create_symlink(path, folder / "link");
  AtomicFile file(folder / "link");
  file.write("later");
  file.commit();
  EXPECT_EQ(readFile(path), "later");
}

} // namespace
} // namespace aten_aot::test
