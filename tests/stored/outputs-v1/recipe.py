from synba_index import CandidateSource, choose_recipe


class Drab(CandidateSource):
    def words(self, context, word):
        return ["drab"] if word == "dull" else []


recipe = choose_recipe("pwws").replace(name="drab", candidates=Drab())
