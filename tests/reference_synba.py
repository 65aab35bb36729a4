"""The published attack for one text: slow, eager, and on the libraries' plain interfaces."""

import math

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

from synba_index.text.closed_classes import NUMBER_WORDS
from synba_index.text.document import Document
from synba_index.text.morphology import copy_case


class ReferenceSynba:
    def __init__(self, victim, tools):
        self.index, self.tagger = tools.index, tools.tagger
        self.victim = AutoModelForSequenceClassification.from_pretrained(victim).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(victim)
        self.mlm = AutoModelForMaskedLM.from_pretrained(tools.mlm_name).eval()
        self.mlm_tokenizer = AutoTokenizer.from_pretrained(tools.mlm_name)
        self.mlm_words = {
            word: n for word, n in self.mlm_tokenizer.get_vocab().items() if word.isalpha()
        }
        self.encoder = SentenceTransformer(tools.encoder_name, device="cpu")

    def attack(self, text):
        """The adversarial text, or None."""
        words = Document(text).words
        label = self.predict(text).argmax()
        swaps, best_score = {}, 1 - self.predict(text)[label]

        def apply_swaps(changes):
            result = text
            for position in sorted(changes, reverse=True):
                result = (
                    result[: words[position].start]
                    + changes[position]
                    + result[words[position].end :]
                )
            return result

        for position in self.rank_positions(text, words, label):
            if len(swaps) == max(4, math.ceil(len(words) / 5)):
                break
            scored_swaps = []
            for new in self.propose(
                words[position], apply_swaps(swaps | {position: self.mlm_tokenizer.mask_token})
            ):
                cosine, changed = (
                    self.index.similarity(words[position].text, new),
                    apply_swaps(swaps | {position: new}),
                )
                if (cosine is None or cosine >= 0.6) and self.tag(words, position, new) == self.tag(
                    words, position, words[position].text
                ):
                    old_vector, new_vector = self.encoder.encode(
                        [text, changed], normalize_embeddings=True
                    )
                    if (similarity := old_vector @ new_vector) >= 0.7:
                        scores = self.predict(changed)
                        scored_swaps.append(
                            (1 - scores[label], scores.argmax() != label, similarity, new)
                        )
            scored_swaps.sort(key=lambda option: -option[0])
            if scored_swaps and scored_swaps[0][0] > best_score:
                if scored_swaps[0][1]:
                    flips = [option for option in scored_swaps if option[1]]
                    return apply_swaps(
                        swaps | {position: max(flips, key=lambda option: option[2])[3]}
                    )
                best_score, swaps[position] = scored_swaps[0][0], scored_swaps[0][3]
        return None

    @torch.no_grad()
    def predict(self, text):
        return (
            self.victim(**self.tokenizer(text, return_tensors="pt"))
            .logits[0]
            .double()
            .softmax(0)
            .numpy()
        )

    def rank_positions(self, text, words, label):
        encoding = self.tokenizer(text, return_tensors="pt")
        embedded = self.victim.get_input_embeddings()(encoding.input_ids).detach().requires_grad_()
        self.victim(inputs_embeds=embedded, labels=torch.tensor([label])).loss.backward()
        importance = {}
        for position, word in enumerate(words):
            is_content_word = (
                word.lower.isalpha() and len(word.lower) > 1 and word.lower not in NUMBER_WORDS
            )
            if is_content_word and word.lower not in self.index.lexicon.stop_words:
                tokens = sorted(
                    {encoding.char_to_token(char) for char in range(word.start, word.end)}
                )
                importance[position] = embedded.grad[0, tokens].mean(0).abs().sum().item()
        return sorted(importance, key=lambda position: -importance[position])

    @torch.no_grad()
    def propose(self, word, masked):
        encoding = self.mlm_tokenizer(masked, return_tensors="pt")
        mask_index = encoding.input_ids[0].tolist().index(self.mlm_tokenizer.mask_token_id)
        confidence = self.mlm(**encoding).logits[0, mask_index].softmax(0).numpy()
        confidence = (confidence - confidence.min()) / np.ptp(confidence)
        mlm = {other: confidence[number] for other, number in self.mlm_words.items()}
        related = self.index.relations(word.lower)
        thesaurus = dict.fromkeys(related["hypernyms"] + related["hyponyms"], 0.5)
        thesaurus |= dict.fromkeys(related["synonyms"], 1) | dict.fromkeys(
            related["antonyms"], -100
        )
        embedding = dict(self.index.neighbours(word.lower, 50))
        scores = {
            other: 0.284067 * mlm.get(other, 0)
            + 0.107318 * thesaurus.get(other, 0)
            + 0.608615 * embedding.get(other, 0)
            for other in {*mlm, *thesaurus, *embedding} - {word.lower}
        }
        ranked = sorted(
            (other for other in scores if scores[other] >= 0.1),
            key=lambda other: (-scores[other], other),
        )
        return [copy_case(word.text, other) for other in ranked[:30]]

    def tag(self, words, position, new):
        before, after = words[max(position - 4, 0) : position], words[position + 1 : position + 4]
        fragment = [*(word.text for word in before), new, *(word.text for word in after)]
        return self.tagger.universal[self.tagger.tag(fragment)[len(before)]]
